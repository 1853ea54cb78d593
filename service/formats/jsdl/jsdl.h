// Reads JSDL as it is really written: any element order, prefix or encoding. Nothing is dropped silently.
// It judges only the XML. Whether the job makes sense is for validate_job to say.
#pragma once

#include "service/formats/jsdl/xml_findings.h"

namespace besd {

struct JobReading {
  JobSpec spec;
  Credentials credentials;
  XmlFindings findings;
};

// Masks the staging passwords in the document as it goes.
JobReading read_job(XmlElement definition);

// The parts of read_job.
void read_application(XmlElement application, JobReading& reading);
void read_resources(XmlElement resources, JobSpec& spec, XmlFindings& findings);
void read_data_staging(XmlElement staging, JobReading& reading);
void mask_passwords(XmlElement element);

}  // namespace besd
