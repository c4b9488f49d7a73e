#include "cli/refusals.h"

#include <algorithm>
#include <map>
#include <set>

#include "cli/terminal.h"

namespace trefoil::cli {
namespace {

constexpr std::size_t kMostExamples = 3;
constexpr std::size_t kMostNodeNumbers = 8;

/// The numbers of the nodes that have one cause.
using Cause = std::vector<std::size_t>;

/// A message names the kind of problem, and then after a colon this node's shapes and names. It may begin with the
/// places where the problem lies, such as `tensor 'weights': `.
std::string_view kind_of_problem(std::string_view message) {
  for (std::size_t end = 0; (end = message.find(": ")) != std::string_view::npos; message.remove_prefix(end + 2)) {
    if (end == 0 || message[end - 1] != '\'') return message.substr(0, end);
  }
  return message;
}

/// In the order of their first nodes.
std::vector<Cause> group_by_cause(const std::vector<NodeSupport>& support) {
  std::vector<Cause> causes;
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> places;
  for (std::size_t i = 0; i < support.size(); ++i) {
    if (support[i].status.ok()) continue;
    const auto [place, is_new] =
        places.insert({{support[i].op, kind_of_problem(support[i].status.message())}, causes.size()});
    if (is_new) causes.emplace_back();
    causes[place->second].push_back(i);
  }
  return causes;
}

/// A few nodes whose details differ are shown in full, and the others by number.
std::string describe_cause(const Cause& cause, const std::vector<NodeSupport>& support) {
  std::string lines;
  std::set<std::string_view> shown;
  std::string numbers;
  std::size_t others = 0;
  for (const std::size_t i : cause) {
    const NodeSupport& node = support[i];
    if (shown.size() < kMostExamples && shown.insert(node.status.message()).second) {
      lines += "\n  " + printable(join({"node ", i, " ", node.op, " '", node.name, "': ", node.status.message()}));
    } else if (++others <= kMostNodeNumbers) {
      numbers += join({others > 1 ? ", " : "", i});
    }
  }
  if (others == 0) return lines;
  return join({lines, "\n    the same goes for ", others, " more ", printable(support[cause[0]].op),
               others == 1 ? " node: " : " nodes: ", numbers, others > kMostNodeNumbers ? ", ..." : ""});
}

}  // namespace

std::size_t count_unchecked(const std::vector<NodeSupport>& support) {
  return std::count_if(support.begin(), support.end(),
                       [](const NodeSupport& node) { return node.status.ok() && !node.is_checked; });
}

Status summarize_refusals(const std::vector<NodeSupport>& support) {
  const std::vector<Cause> causes = group_by_cause(support);
  if (causes.empty()) return {};
  std::size_t refused = 0;
  std::string lines;
  for (const Cause& cause : causes) {
    refused += cause.size();
    lines += describe_cause(cause, support);
  }
  if (const std::size_t unchecked = count_unchecked(support); unchecked > 0) {
    lines += join({"\n", unchecked, unchecked == 1 ? " later node" : " later nodes",
                   " could not be checked, so there may be more to mend."});
  }
  return {support[causes[0][0]].status.code(),
          join({refused, " of ", support.size(), " nodes cannot run, for ", causes.size(),
                causes.size() == 1 ? " reason:" : " reasons:", lines})};
}

}  // namespace trefoil::cli
