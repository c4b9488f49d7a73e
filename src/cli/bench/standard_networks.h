// Networks with the layers of two MobileNets and seeded weights. They take the time of the real ones, and know nothing.
#pragma once

#include <trefoil/model.h>

#include <cstdint>

namespace trefoil::cli {

Result<Model> mobilenet_v2(DataType type);
Result<Model> small_mobilenet_v1(DataType type);

struct StandardNetwork {
  const char* name;
  Result<Model> (*build)(DataType type);  ///< F32 or QASYMM8_SIGNED
  std::int64_t rough_macs;                ///< to tell, without building it, whether there is time
};
inline constexpr StandardNetwork kStandardNetworks[] = {{"mobilenet_v2_1.0_224", mobilenet_v2, 300'000'000},
                                                        {"mobilenet_v1_0.25_128", small_mobilenet_v1, 14'000'000}};

}  // namespace trefoil::cli
