include(GNUInstallDirs)

install(TARGETS trefoil EXPORT trefoil-targets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/trefoil TYPE INCLUDE)
install(EXPORT trefoil-targets NAMESPACE trefoil:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/trefoil)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/trefoil-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/trefoil)
