add_library(trefoil STATIC)
set_target_properties(trefoil PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
# Only a failed allocation ever throws (src/core/guarded.h), so other code is spared the cost of unwinding.
set(never_allocates -fno-exceptions)
include(${CMAKE_CURRENT_LIST_DIR}/micro_kernels.cmake)

macro(trefoil_add_part name)
  trefoil_add_objects(trefoil ${name} ROOT ${PROJECT_SOURCE_DIR}/src ${ARGN})
endmacro()

# Most code runs once, before the first layer does, and there size matters more than speed.
string(TOUPPER "${CMAKE_BUILD_TYPE}" configuration)
if(CMAKE_CXX_FLAGS_${configuration} MATCHES "-O[23]")
  set(small -Os)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    # Its -Os inlines much more than GCC's, and its -Oz makes many tiny functions, each with an unwinding table.
    # With those tables, backtraces need no frame pointers, which take 4% of this code on AArch64.
    set(small -Oz -mno-outline "SHELL:-mllvm -inline-threshold=25" -fomit-frame-pointer)
  endif()
endif()
# Code that mostly configures layers, or that waits for a driver anyway, may also call shared copies of its repeated
# instruction sequences. Planning and execution may not, as they repeat for each shape and each run.
set(smallest ${small})
if(-Oz IN_LIST small AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 18
    AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # Each copy must save more bytes than its unwinding table takes, which Clang does not count.
  list(REMOVE_ITEM smallest -mno-outline)
  list(APPEND smallest "SHELL:-mllvm -outliner-benefit-threshold=28")
endif()

# A static link takes each template from the first part that has it, and with Clang all of that part's strings too. So
# the parts that every program needs come first, each before those that it calls.
trefoil_add_part(runtime FILES runtime/*.cpp OPTIONS ${smallest})
set(cpu_setup cpu/cores.cpp cpu/cpu_device.cpp cpu/families.cpp cpu/processor.cpp cpu/thread_pool.cpp)
# On 32-bit Linux, readdir otherwise fails at an entry whose offset needs 64 bits.
trefoil_add_part(cpu_setup FILES ${cpu_setup} OPTIONS ${small} -D_FILE_OFFSET_BITS=64)
list(JOIN cpu_setup | cpu_setup)
set(cpu_general cpu/camera.cpp cpu/channel_norms.cpp cpu/convolution.cpp cpu/cumulative_sum.cpp
  cpu/dynamic_convolution.cpp cpu/formula.cpp cpu/gather.cpp cpu/normalize.cpp cpu/planar_convolution.cpp cpu/reduce.cpp
  cpu/repeat.cpp cpu/round_trip.cpp cpu/row_winograd.cpp cpu/scatter.cpp cpu/top_k.cpp)
list(JOIN cpu_general | general_files)
# Packing weights and filling pointer tables are plain loops, left to the compiler to vectorise. GCC needs -O3 for that.
# Like the micro-kernels, they are optimised for speed in a distribution's build and in MinSizeRel too.
trefoil_add_part(cpu FILES cpu/*.cpp EXCEPT ${cpu_setup}|${general_files}
  OPTIONS $<$<NOT:$<CONFIG:Debug>>:$<IF:$<CXX_COMPILER_ID:Clang>,-O2,-O3>>)
trefoil_add_part(backend FILES backend/*.cpp OPTIONS ${smallest})
set(basic_ops ops/binary.cpp ops/checks.cpp ops/unary.cpp)
trefoil_add_part(basic_ops FILES ${basic_ops} OPTIONS ${small} ${never_allocates})
list(JOIN basic_ops | basic_ops)
trefoil_add_part(ops FILES ops/*.cpp EXCEPT ${basic_ops} OPTIONS ${smallest} ${never_allocates})
# These are mostly tables, and call micro-kernels. GCC's -Os would slow the few loops that they have.
trefoil_add_part(cpu_general FILES ${cpu_general} OPTIONS "$<$<CXX_COMPILER_ID:Clang>:${small}>")
# Sanitized builds are not optimised, which the reference kernels cannot afford. Clang's -Os, unlike GCC's, still inlines them.
trefoil_add_part(reference FILES reference/*.cpp
  OPTIONS ${never_allocates} $<$<CONFIG:Release>:$<IF:$<CXX_COMPILER_ID:Clang>,-Os,-O2>>)
# On a host, models that are built by hand serve to test firmware.
trefoil_add_part(micro FILES micro/*.cpp OPTIONS ${smallest} ${never_allocates})
trefoil_add_part(audio FILES audio/*.cpp OPTIONS ${never_allocates})
trefoil_add_part(core FILES core/*.cpp OPTIONS ${small})
foreach(folder decompositions decompositions/layers passes)
  cmake_path(GET folder FILENAME name)
  trefoil_add_part(${name} FILES graph/${folder}/*.cpp OPTIONS ${smallest})
endforeach()
foreach(folder graph/planning graph/shapes graph/execution c_api)
  cmake_path(GET folder FILENAME name)
  trefoil_add_part(${name} FILES ${folder}/*.cpp OPTIONS ${small})
endforeach()
trefoil_add_part(formats FILES formats/*.cpp formats/npy/*.cpp OPTIONS ${smallest})
if(OpenCL IN_LIST left_out)
  trefoil_add_part(graph FILES graph/*.cpp EXCEPT /tune.cpp OPTIONS ${smallest})
else()
  trefoil_add_part(graph FILES graph/*.cpp EXCEPT /without_opencl.cpp OPTIONS ${smallest})
  trefoil_add_part(opencl FILES opencl/*.cpp OPTIONS ${smallest})
  include(${CMAKE_CURRENT_LIST_DIR}/opencl.cmake)
endif()
if(NOT TFLite IN_LIST left_out)
  trefoil_add_part(tflite FILES formats/tflite/*.cpp OPTIONS ${smallest})
  trefoil_add_part(quantize FILES quantize/*.cpp OPTIONS ${smallest})
endif()
if(NOT ONNX IN_LIST left_out)
  trefoil_add_part(onnx FILES formats/onnx/*.cpp OPTIONS ${smallest})
endif()

target_compile_features(trefoil PUBLIC cxx_std_17)
set(public_headers $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(trefoil PUBLIC ${public_headers} PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(trefoil PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
foreach(headers trefoil_flatbuffers trefoil_opencl_headers)
  target_link_libraries(trefoil PRIVATE $<BUILD_INTERFACE:$<TARGET_NAME_IF_EXISTS:${headers}>>)
endforeach()
if(left_out)
  list(JOIN left_out "," names)
  target_compile_definitions(trefoil PRIVATE TREFOIL_LEFT_OUT="${names},")
endif()

# Tables and multipliers come from float expressions, and must not depend on whether a target fuses them. Kernels round
# by adding a large number, and rely on infinities, so an app's -ffast-math or -Ofast must not reach them either.
target_compile_options(trefoil PRIVATE -fno-fast-math -ffp-contract=off -ffunction-sections -fdata-sections)
# Exceptions and backtraces need unwinding tables only for calls, and not for every instruction.
target_compile_options(trefoil PRIVATE "$<$<CXX_COMPILER_ID:Clang>:-fno-asynchronous-unwind-tables;-funwind-tables>")
# This is what drops the kernels that a program does not use.
target_link_options(trefoil INTERFACE LINKER:--gc-sections)
# A C program is linked without these.
set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxx_runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
foreach(library IN LISTS cxx_runtime)
  target_link_libraries(trefoil INTERFACE $<$<LINK_LANGUAGE:C>:${library}>)
endforeach()

# The same objects again.
get_target_property(objects trefoil SOURCES)
add_library(trefoil_shared SHARED ${objects})
set_target_properties(trefoil_shared PROPERTIES OUTPUT_NAME trefoil EXPORT_NAME shared LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exports.map)
if(NOT TREFOIL_INSTALL)
  set_target_properties(trefoil_shared PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
target_compile_features(trefoil_shared INTERFACE cxx_std_17)
target_include_directories(trefoil_shared INTERFACE ${public_headers})
target_link_libraries(trefoil_shared PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# The library's calls to its own functions need no table for the loader to fill in.
target_link_options(trefoil_shared PRIVATE LINKER:--gc-sections,-O2,-Bsymbolic-functions LINKER:-z,max-page-size=16384
  LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)

add_library(trefoil::trefoil ALIAS trefoil)
add_library(trefoil::shared ALIAS trefoil_shared)

# For the command, tests and benchmarks, which also see the library's own headers.
add_library(trefoil_internal INTERFACE)
target_include_directories(trefoil_internal INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(trefoil_internal INTERFACE trefoil)
