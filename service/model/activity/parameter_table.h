// A table of parameters, as a spreadsheet saves it. Each row becomes an element of an array, and each column
// a variable. Every value stays the text that the file has.
#pragma once

#include "service/model/activity/job_spec.h"

namespace besd {

struct ParameterTable {
  // Takes UTF-8 with commas, semicolons, tabs or bars between the values, any line end, empty rows, and a
  // title above the header. Throws with the line, the cause and the cure.
  static ParameterTable parse(std::string_view csv);

  // The first row is number 1.
  Variables variables_of(size_t row) const;
  // CSV that can be read in only one way.
  std::string text() const;

  Strings names;
  std::vector<Strings> rows;
  std::string title;  // The last line above the header, if there is any.
};

// The variable that a column's heading stands for, such as "Temp_K" for "Temp (K)". Throws if there is none.
std::string variable_for_heading(std::string_view heading);

}  // namespace besd
