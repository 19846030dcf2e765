"""Redis's formats, and the sketches that keep its layout.

rdb             the frame and the fields of a DUMP payload
payload         which sketch a payload holds, and which sketches go back as one
chunks          SCANDUMP's headers and chunks, and the filter that is still receiving them
bloom, cuckoo, count_min    sketches that hash and grow as in Redis
*_formats       their stored fields, and the Top-K's and the t-digest's
hyperloglog     the string that carries a HyperLogLog
"""
