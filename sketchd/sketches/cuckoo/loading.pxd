from sketchd.sketches.core cimport codec

cpdef object load(object kind, codec.Decoder source, object version)
