from sketchd.commands.framework cimport batches, windows
from sketchd.commands.framework.call cimport Call
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.theta.structure cimport Theta
