include("${CMAKE_CURRENT_LIST_DIR}/dimsolveDependencies.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/dimsolveTargets.cmake")
