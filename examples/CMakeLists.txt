enable_language(C)
enable_testing()

# Builds an example against the public API alone, and tests that it prints what its comments say.
function(trefoil_add_example name expected_output)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE trefoil::trefoil)
  add_test(NAME example_${name} COMMAND ${name} ${ARGN})
  set_tests_properties(example_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected_output}")
endfunction()

trefoil_add_example(operator_level "^6 -2\n60 -20\n$")
trefoil_add_example(function_level "^0 8 0 -2 on [^\n]+\n$")
trefoil_add_example(graph_in_code "^edge at column 2\n$")
trefoil_add_example(camera_stream "^frame 0: the square is at \\(100, 124\\)\n.*frame 4: the square is at \\(516, 124\\)\n$")
trefoil_add_example(network_level "^class 1 " ${CMAKE_CURRENT_SOURCE_DIR}/fashion_mnist/fashion_f32.tflite)

# tests/packages/test_c_and_java.py makes a model for any_length, and runs it.
foreach(name classify any_length)
  add_executable(${name} ${name}.c)
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_options(${name} PRIVATE -Wpedantic)
  target_link_libraries(${name} PRIVATE trefoil::trefoil)
endforeach()
add_test(NAME example_classify COMMAND classify fashion_f32.tflite sneaker.pgm
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/fashion_mnist)
set_tests_properties(example_classify PROPERTIES PASS_REGULAR_EXPRESSION "^class 7 ")

# It needs a language model, which tests/onnx/test_generation.py makes.
add_executable(generate_tokens generate/generate.cpp)
target_link_libraries(generate_tokens PRIVATE trefoil::trefoil)

# Firmware prints nothing, so its exit status is the test.
add_executable(by_hand firmware/by_hand.cpp)
target_link_libraries(by_hand PRIVATE trefoil::micro)
add_test(NAME example_by_hand COMMAND by_hand)

add_subdirectory(keyword_spotting)
