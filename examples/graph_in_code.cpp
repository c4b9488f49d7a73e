// A network written in code: finds the column in which an image changes most from left to right.
//
// Prints "edge at column 2".
#include <trefoil/trefoil.h>

#include <cstdio>

#include "require.h"

using namespace trefoil;

int main() {
  const float difference[] = {-1, 1};
  Graph graph;
  const Graph::Value image = graph.input("image", TensorInfo({1, 2, 5, 1}, DataType::F32));
  const Graph::Value weights = graph.constant(TensorInfo({1, 1, 2, 1}, DataType::F32), difference, sizeof difference);
  const Graph::Value slopes = graph.add(op::Convolution{}, {image, weights});
  const Graph::Value energy = graph.add(op::Reduce{op::Reduce::Kind::SumOfSquares, {0, 1, 3}}, {slopes});
  graph.output("column", graph.add(op::ArgMinMax{}, {energy}));

  Network network;
  require(network.configure(require(Context::create(Backend::Cpu)), require(graph.model())));
  const float pixels[] = {9, 9, 8, 1, 0, 9, 8, 8, 2, 1};
  require(network.input(0).write(pixels, sizeof pixels));
  require(network.run());
  std::int32_t column = 0;
  require(network.output(0).read(&column, sizeof column));
  std::printf("edge at column %d\n", static_cast<int>(column));
}
