from sketchd.commands.framework.call cimport Call
