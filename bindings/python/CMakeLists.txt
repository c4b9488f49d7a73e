# scikit-build-core builds this for `pip install`, and provides nanobind.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(trefoil_python NB_SUPPRESS_WARNINGS native.cpp)
set_target_properties(trefoil_python PROPERTIES OUTPUT_NAME _native)
target_link_libraries(trefoil_python PRIVATE trefoil)
target_compile_definitions(trefoil_python PRIVATE TREFOIL_VERSION="${PROJECT_VERSION}")

install(TARGETS trefoil_python trefoil_cli LIBRARY DESTINATION trefoil RUNTIME DESTINATION trefoil/bin)
