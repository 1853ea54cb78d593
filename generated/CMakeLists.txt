# The bindings are tied to the installed gSOAP runtime, so they are made at build time.
set(root ${PROJECT_SOURCE_DIR})
file(GLOB contract CONFIGURE_DEPENDS RELATIVE ${root} ${root}/wsdl/* ${root}/xsd/*)
if(BESD_SERVER)
  file(GLOB web CONFIGURE_DEPENDS RELATIVE ${root} ${root}/service/protocols/web/page/* ${root}/service/protocols/web/*.json)
endif()
list(TRANSFORM contract PREPEND ${root}/ OUTPUT_VARIABLE contract_paths)
list(TRANSFORM web PREPEND ${root}/ OUTPUT_VARIABLE web_paths)

add_custom_command(
  OUTPUT soapC.cpp soapClient.cpp soapH.h soapStub.h BESFactoryBinding.nsmap
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${root} -DWSDL2H=${WSDL2H} -DSOAPCPP2=${SOAPCPP2}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/make_bindings.cmake
  DEPENDS ${contract_paths} typemap.dat make_bindings.cmake VERBATIM)
add_library(bindings STATIC soapC.cpp soapClient.cpp)
target_include_directories(bindings SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bindings PUBLIC PkgConfig::gsoap)
set_target_properties(bindings PROPERTIES UNITY_BUILD OFF COMPILE_OPTIONS "-w;-g0")

add_custom_command(
  OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${root} "-DFILES=${contract};${web}" -DCHART_JS=${CHART_JS} -DOUTPUT=embedded.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_files.cmake
  DEPENDS ${contract_paths} ${web_paths} ${CHART_JS} embed_files.cmake VERBATIM)
add_library(embedded STATIC embedded.cpp)
