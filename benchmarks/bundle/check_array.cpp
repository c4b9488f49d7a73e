// check_array GOT.npy WANTED.npy COUNT STEP TOLERANCE SHARE
// What tools/conform checks, for a machine without Python. GOT has COUNT elements and WANTED every STEP-th of them.
// At least SHARE of those must be within TOLERANCE.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "cli/elements.h"
#include "core/error.h"
#include "formats/npy/npy.h"

namespace trefoil::benchmarks {
namespace {

Result<std::vector<double>> load(const char* path) {
  std::ostringstream file;
  file << std::ifstream(path, std::ios::binary).rdbuf();
  for (const DataType type :
       {DataType::F32, DataType::QASYMM8_SIGNED, DataType::QASYMM8, DataType::S16, DataType::S32}) {
    const Result<npy::Array> array = npy::decode(file.str(), type);
    if (!array.ok()) continue;
    std::vector<double> values(array->elements.size() / element_size(type));
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = cli::stored_value(array->elements, type, i);
    return values;
  }
  return invalid("not an array of a known type", path);
}

Status check(char** arguments) {
  TREFOIL_LET(got, load(arguments[0]));
  TREFOIL_LET(wanted, load(arguments[1]));
  const auto number = [&](int index) { return std::strtod(arguments[index], nullptr); };
  if (static_cast<double>(got.size()) != number(2)) return invalid("wrong size", got.size(), " elements");
  const auto step = static_cast<std::size_t>(number(3));
  double wrong = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) wrong += std::fabs(got.at(i * step) - wanted[i]) <= number(4) ? 0 : 1;
  if (wrong <= (1 - number(5)) * static_cast<double>(wanted.size())) return {};
  return invalid("wrong values", wrong, " of ", wanted.size(), " are off by more than ", number(4));
}

}  // namespace
}  // namespace trefoil::benchmarks

int main(int argc, char** argv) {
  if (argc != 7) {
    std::fputs("usage: check_array GOT.npy WANTED.npy COUNT STEP TOLERANCE SHARE\n", stderr);
    return 2;
  }
  const trefoil::Status status = trefoil::benchmarks::check(argv + 1);
  if (!status.ok()) std::printf("%s\n", status.message());
  return status.ok() ? 0 : 1;
}
