from sketchd.protocol.reply cimport Reply

cpdef int pack(Reply out, list start, list words) except -1
