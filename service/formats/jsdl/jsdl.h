// Reads JSDL as it is really written: any element order, prefix or encoding. Nothing is dropped silently. The
// reader judges only the XML. Whether the job makes sense is for validate_job to say.
#pragma once

#include <functional>

#include "service/formats/jsdl/xml_findings.h"

namespace besd {

struct JobReading {
  JobSpec spec;  // Of a sweep, the first job.
  Credentials credentials;
  XmlFindings findings;
  // A sweep's jobs are numbered from 1, and each job is made only on demand. Making a job needs no other
  // document.
  Count sweep_size = 0;
  std::function<JobReading(Count number)> swept_job;
};

// Masks the staging passwords in the document while reading.
JobReading read_job(XmlElement definition);

// XML cannot carry every byte, so besd:encoding="base64" may stand on an argument, a variable or a script.
std::string exact_bytes(XmlElement element, XmlFindings& findings);

// The parts of read_job.
JobReading read_one_job(XmlElement definition);
JobReading read_sweep(XmlElement definition);
void read_application(XmlElement application, JobReading& reading);
void read_resources(XmlElement resources, JobSpec& spec, XmlFindings& findings);
void read_data_staging(XmlElement staging, JobReading& reading);
void mask_passwords(XmlElement element);

}  // namespace besd
