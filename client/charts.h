// Series, drawn in one line of a terminal.
#pragma once

#include "common/text.h"

namespace besd {

using Series = std::vector<std::optional<double>>;

// A full block is `top`, or the highest value if that is more. An unknown value is a blank. A long series is
// thinned, by the mean of the known values in each column.
std::string sparkline(const Series& values, double top);
// "  memory      ▁▂▄█  at most 1.2G". Nothing is printed if no value is known.
void print_sparkline(std::string_view label, const Series& values, double top,
                     std::string (*as_text)(double));

std::string percent_text(double fraction);
// Empty if the fraction is not known.
std::string fraction_text(std::optional<double> fraction);
std::string decimal_text(double value);

}  // namespace besd
