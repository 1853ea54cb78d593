# The system's own, which has the distribution's lxml, zeep and selenium.
set(BESD_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python that runs the system tests")

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE protocols execution rapidcheck PkgConfig::cppunit)
target_compile_definitions(unit_tests PRIVATE BESD_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_compile_options(unit_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
add_test(NAME unit COMMAND unit_tests)

file(GLOB simulation_sources CONFIGURE_DEPENDS simulation/*.cpp)
add_executable(simulation_tests ${simulation_sources} unit/support/main.cpp)
target_link_libraries(simulation_tests PRIVATE core execution PkgConfig::cppunit)
add_test(NAME simulation COMMAND simulation_tests)

add_executable(placement_bench bench/placement.cpp)
target_link_libraries(placement_bench PRIVATE model)

# Always compiled, so that it cannot rot; linked only where there is a libFuzzer.
add_library(fuzz_targets OBJECT fuzz/targets.cpp)
target_link_libraries(fuzz_targets PUBLIC protocols)
if(BESD_FUZZ)
  add_executable(fuzz_all)
  target_link_libraries(fuzz_all PRIVATE fuzz_targets)
  target_link_options(fuzz_all PRIVATE -fsanitize=fuzzer)
endif()

set(reports ${CMAKE_BINARY_DIR}/sanitizer-reports)
set(test_environment BESD_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} BESD_SANITIZER_REPORTS=${reports}
    TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/tsan.suppressions)
# A third argument, json, has the plain client use that protocol for jobs. With old_kernel, later system calls fail.
# With firefox, that is the browser.
function(python_test module backend)
  string(JOIN . name ${module} ${backend} ${ARGN})
  if(backend STREQUAL "slurm" OR module MATCHES "^cluster")
    set(inside ${PROJECT_SOURCE_DIR}/scripts/in-cluster)
  endif()
  if(ARGN STREQUAL "old_kernel")
    list(APPEND inside ${BESD_PYTHON} -B support/old_kernel.py)
  endif()
  add_test(NAME ${name} COMMAND ${inside} ${BESD_PYTHON} -B -W ignore -m unittest -v ${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
                       ENVIRONMENT "${test_environment};BESD_BACKEND=${backend};BESD_VARIANT=${ARGN}")
endfunction()

foreach(module slurm endings troubles past advice site accounting subarrays holds from_sbatch as_sbatch outside_jobs page page_figures
        login_socket dashboard retries laptop moves)
  python_test(cluster.test_${module} slurm)
endforeach()
foreach(module contract.test_executor contract.test_staging contract.test_upgrade contract.test_restore
        contract.test_scripts contract.test_arrays contract.test_pipelines contract.test_inputs contract.test_logs
        contract.test_following contract.test_results contract.test_use contract.test_json contract.test_here
        contract.test_updates contract.test_hung_folders contract.test_notices contract.test_sending contract.test_scans
        contract.test_python contract.test_python_files contract.test_python_executor
        contract.test_waits contract.test_clusters contract.test_python_clusters cluster.test_accounts cluster.test_munge)
  python_test(${module} slurm)
  python_test(${module} local)
endforeach()
foreach(module executor staging arrays pipelines)
  python_test(contract.test_${module} local json)
endforeach()
foreach(module system.test_operations system.test_folders contract.test_results cluster.test_accounts)
  python_test(${module} local old_kernel)
endforeach()
python_test(cluster.test_sign_on local)
foreach(module system.test_page_places system.test_page_work cluster.test_sign_on.InBrowser)
  python_test(${module} local firefox)
endforeach()
file(GLOB modules CONFIGURE_DEPENDS system/test_*.py)
foreach(file IN LISTS modules)
  get_filename_component(module ${file} NAME_WE)
  python_test(system.${module} local)
endforeach()

if(CMAKE_BUILD_TYPE STREQUAL "Sanitize")
  # Runners of any account write their reports here.
  file(MAKE_DIRECTORY ${reports})
  file(CHMOD ${reports} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE WORLD_WRITE WORLD_EXECUTE)
  add_library(sanitizer_reports OBJECT support/sanitizer_reports.cpp)
  target_compile_definitions(sanitizer_reports PRIVATE BESD_SANITIZER_REPORTS="${reports}")
  target_link_libraries(bes-runner PRIVATE sanitizer_reports)
  target_link_libraries(bes-launcher PRIVATE sanitizer_reports)

  get_directory_property(other_tests TESTS)
  python_test(sanitizers.test_reports local)
  set_tests_properties(sanitizers.test_reports.local PROPERTIES FIXTURES_CLEANUP reports)
  set_tests_properties(${other_tests} PROPERTIES FIXTURES_REQUIRED reports)
  # Under a sanitizer, each schedule takes some forty times as long.
  set_tests_properties(simulation PROPERTIES ENVIRONMENT BESD_SCHEDULES=1-200)
endif()
