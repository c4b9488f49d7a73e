# Checks TREFOIL_LEAVE_OUT, and gives `left_out`: the same list with what follows from it.
set(TREFOIL_LEAVE_OUT "" CACHE STRING "What not to build: OpenCL, TFLite, ONNX, and names of types or operators")

set(known OpenCL TFLite ONNX F32 F16 BF16 QASYMM8 QASYMM8_SIGNED QSYMM16)
foreach(header ops.h compound_ops.h camera.h)
  file(READ ${PROJECT_SOURCE_DIR}/include/trefoil/${header} text)
  string(REGEX MATCHALL "struct [A-Za-z0-9]+ {\n  using Signature" operators "${text}")
  list(TRANSFORM operators REPLACE "struct ([A-Za-z0-9]+).*" "\\1")
  list(APPEND known ${operators})
endforeach()

string(REPLACE "," ";" left_out "${TREFOIL_LEAVE_OUT}")
foreach(part IN LISTS left_out)
  if(NOT part IN_LIST known)
    list(JOIN known ", " names)
    message(FATAL_ERROR "TREFOIL_LEAVE_OUT names '${part}'. Accepted: ${names}")
  endif()
endforeach()

# Networks make these two from others.
if(Convolution IN_LIST left_out OR F32 IN_LIST left_out)
  list(APPEND left_out PlanarConvolution)
endif()
if(Convolution IN_LIST left_out AND DepthwiseConvolution IN_LIST left_out AND Deconvolution IN_LIST left_out
   AND FullyConnected IN_LIST left_out)
  list(APPEND left_out FusedLayer)
endif()
