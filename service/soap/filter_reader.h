#pragma once

#include "service/engine/filter.h"
#include "service/xml/document.h"

namespace besd {

// Reads the filters inside a GetFactoryAttributesDocument. Whatever is unknown or malformed is
// refused by name: a filter is never silently dropped.
Filter read_filters(XmlElement request, size_t most_terms);

}  // namespace besd
