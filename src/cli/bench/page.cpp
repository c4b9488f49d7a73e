#include "cli/bench/page.h"

#include "page_template.h"

namespace trefoil::cli {

std::string make_page(const Report& report) {
  const Json json = report.json();
  // Only "<" can end or derail a script element, and in JSON it can only be inside a string.
  std::string data;
  for (const char each : json.text()) data += each == '<' ? "\\u003c" : std::string(1, each);

  constexpr std::string_view kPlace = "{{report}}";
  std::string page = kPageTemplate;
  return page.replace(page.find(kPlace), kPlace.size(), data);
}

}  // namespace trefoil::cli
