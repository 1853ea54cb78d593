# Runs wsdl2h and soapcpp2 in the current folder. Needs SOURCE, WSDL2H and SOAPCPP2.
#
# wsdl2h will not read a schema for WS-Addressing: it substitutes its stock header, which keeps
# reference parameters as text. So the namespace goes through it under another name.
set(addressing "http://www.w3.org/2005/08/addressing")
set(stand_in "urn:besd:stand-in:addressing")

function(copy_replacing from to old new)
  file(READ "${from}" text)
  string(REPLACE "${old}" "${new}" text "${text}")
  file(WRITE "${to}" "${text}")
endfunction()

function(run_quietly)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE failed OUTPUT_VARIABLE said ERROR_VARIABLE said)
  if(failed)
    message(FATAL_ERROR "${said}")
  endif()
endfunction()

file(GLOB contract RELATIVE "${SOURCE}" "${SOURCE}/wsdl/*.wsdl" "${SOURCE}/xsd/*.xsd")
foreach(name IN LISTS contract)
  copy_replacing("${SOURCE}/${name}" "${name}" "${addressing}" "${stand_in}")
endforeach()
run_quietly("${WSDL2H}" -c++17 -P -x -t "${SOURCE}/generated/typemap.dat" -o bes.h wsdl/besd.wsdl)
copy_replacing(bes.h bes.h "${stand_in}" "${addressing}")
run_quietly("${SOAPCPP2}" -c++17 -1 -C -L -x -w bes.h)
