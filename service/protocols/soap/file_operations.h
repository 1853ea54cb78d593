// The operations that read and write a job's files and logs.
#pragma once

#include "service/protocols/soap/exchange.h"

namespace besd {

void read_job_file(const SharedExchange& exchange);
void read_whole_files(const SharedExchange& exchange);
void follow_output(const SharedExchange& exchange);
void write_job_file(const SharedExchange& exchange);
void list_data(const SharedExchange& exchange);
void remove_data(const SharedExchange& exchange);

}  // namespace besd
