// This probe finds NVIDIA GPUs through nvidia-smi, and AMD GPUs through sysfs.
#pragma once

#include "common/files.h"
#include "dynattrs/probes/site_files.h"

namespace besd {

// "NVIDIA A100-SXM4-80GB" is "a100", as sites name the model to Slurm.
std::string short_gpu_model(std::string_view product_name);
// `listing` is from "nvidia-smi -L", `table` from nvidia-smi's CSV query. A GPU cut into MIG slices appears
// only as its slices.
Devices parse_nvidia_smi(std::string_view listing, std::string_view table);
// `table` is from the CSV query of compute processes. MIG slices get no processes, since the table names only
// whole GPUs.
void add_nvidia_processes(std::string_view table, Devices& devices);
// None if nvidia-smi is not installed. A GPU that has failed is left out. Throws if nothing can be told.
Declared read_nvidia_gpus();
Devices read_amd_gpus(const Path& root);

}  // namespace besd
