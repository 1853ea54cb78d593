// Reads JSDL as it is really written: any element order, prefix or encoding. Nothing is dropped silently.
#pragma once

#include "service/formats/jsdl/findings.h"

namespace besd {

struct JobReading {
  JobSpec spec;
  Credentials credentials;
  Findings findings;
};

// Masks the staging passwords in the document as it goes.
JobReading read_job(XmlElement definition);

// The parts of read_job.
void read_application(XmlElement application, JobReading& reading);
void read_resources(XmlElement resources, JobSpec& spec, Findings& findings);
void read_data_staging(XmlElement staging, JobReading& reading);
void mask_passwords(XmlElement element);

}  // namespace besd
