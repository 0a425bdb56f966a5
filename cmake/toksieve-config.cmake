# For find_package(toksieve): defines the targets toksieve::static and toksieve::shared.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/toksieve-targets.cmake)
