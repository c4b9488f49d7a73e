#include "cli/bench/processor_name.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <tuple>

namespace trefoil::cli {
namespace {

struct CoreName {
  unsigned model;  ///< as cpu::Core::model gives it
  const char* name;
};

// clang-format off
constexpr CoreName kCoreNames[] = {
    {0x41C05, "Cortex-A5"},   {0x41C07, "Cortex-A7"},   {0x41C08, "Cortex-A8"},    {0x41C09, "Cortex-A9"},
    {0x41C0D, "Cortex-A12"},  {0x41C0E, "Cortex-A17"},  {0x41C0F, "Cortex-A15"},   {0x41D01, "Cortex-A32"},
    {0x41D02, "Cortex-A34"},  {0x41D03, "Cortex-A53"},  {0x41D04, "Cortex-A35"},   {0x41D05, "Cortex-A55"},
    {0x41D06, "Cortex-A65"},  {0x41D07, "Cortex-A57"},  {0x41D08, "Cortex-A72"},   {0x41D09, "Cortex-A73"},
    {0x41D0A, "Cortex-A75"},  {0x41D0B, "Cortex-A76"},  {0x41D0C, "Neoverse N1"},  {0x41D0D, "Cortex-A77"},
    {0x41D0E, "Cortex-A76AE"}, {0x41D40, "Neoverse V1"}, {0x41D41, "Cortex-A78"},  {0x41D42, "Cortex-A78AE"},
    {0x41D44, "Cortex-X1"},   {0x41D46, "Cortex-A510"}, {0x41D47, "Cortex-A710"},  {0x41D48, "Cortex-X2"},
    {0x41D49, "Neoverse N2"}, {0x41D4B, "Cortex-A78C"}, {0x41D4C, "Cortex-X1C"},   {0x41D4D, "Cortex-A715"},
    {0x41D4E, "Cortex-X3"},   {0x41D4F, "Neoverse V2"}, {0x41D80, "Cortex-A520"},  {0x41D81, "Cortex-A720"},
    {0x41D82, "Cortex-X4"},   {0x41D84, "Neoverse V3"}, {0x41D85, "Cortex-X925"},  {0x41D87, "Cortex-A725"},
    {0x41D8E, "Neoverse N3"}, {0x48D40, "Cortex-A76"},  {0x4E003, "Denver 2"},     {0x4E004, "Carmel"},
    {0x51001, "Oryon"},       {0x51800, "Kryo 2xx Gold"}, {0x51801, "Kryo 2xx Silver"}, {0x51802, "Kryo 3xx Gold"},
    {0x51803, "Kryo 3xx Silver"}, {0x51804, "Kryo 4xx Gold"}, {0x51805, "Kryo 4xx Silver"}, {0x53001, "Exynos M1"},
    {0x53002, "Exynos M3"},   {0x53003, "Exynos M4"},   {0x53004, "Exynos M5"},
};
// clang-format on

std::string name_core(const cpu::Core& core) {
  const auto is_it = [&](const CoreName& each) { return each.model == core.model(); };
  const CoreName* known = std::find_if(std::begin(kCoreNames), std::end(kCoreNames), is_it);
  char text[64];
  std::snprintf(text, sizeof text, "core 0x%03x of implementer 0x%02x", core.model() & 0xFFF, core.model() >> 12);
  std::string name = known != std::end(kCoreNames) ? known->name : core.midr != 0 ? text : "unknown core";
  std::snprintf(text, sizeof text, " at %.3g GHz", static_cast<double>(core.kilohertz) / 1e6);
  return core.kilohertz > 0 ? name + text : name;
}

/// Empty on other architectures.
std::string brand_string() {
  char text[49] = {};
#ifdef __x86_64__
  constexpr unsigned kFirstLeaf = 0x80000002;
  for (unsigned i = 0; i < 3; ++i) {
    unsigned words[4] = {};
    __get_cpuid(kFirstLeaf + i, &words[0], &words[1], &words[2], &words[3]);
    std::memcpy(text + i * sizeof words, words, sizeof words);
  }
#endif
  const std::string brand = text + std::strspn(text, " ");
  return brand.substr(0, brand.find_last_not_of(' ') + 1);
}

}  // namespace

std::string processor_name(std::vector<cpu::Core> cores) {
  if (std::all_of(cores.begin(), cores.end(), [](const cpu::Core& core) { return core.midr == 0; })) {
    const std::string brand = brand_string();
    return brand.empty() ? "unknown" : brand;
  }
  const auto speed = [](const cpu::Core& core) {
    return std::tuple(core.capacity, !core.is_in_order(), core.kilohertz, core.model());
  };
  std::sort(cores.begin(), cores.end(), [&](const cpu::Core& a, const cpu::Core& b) { return speed(a) > speed(b); });
  std::string text;
  for (auto first = cores.begin(); first != cores.end();) {
    const std::string name = name_core(*first);
    const auto end = std::find_if(first, cores.end(), [&](const cpu::Core& core) { return name_core(core) != name; });
    text += (text.empty() ? "" : " + ") + std::to_string(end - first) + " x " + name;
    first = end;
  }
  return text;
}

}  // namespace trefoil::cli
