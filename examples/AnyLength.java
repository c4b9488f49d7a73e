// Runs a model on inputs of several lengths with the Java API, as an app does with sentences:
//
//   java -cp trefoil.jar -Djava.library.path=FOLDER AnyLength.java MODEL INPUT OUTPUT FILE...
//
// The model has one input, named INPUT, whose last open axis is the length. Each FILE holds raw elements for it, and
// for each the program prints the shape and the elements of the float output that is named OUTPUT.
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.stream.Collectors;
import trefoil.ComputeContext;
import trefoil.Model;
import trefoil.Network;
import trefoil.Tensor;
import trefoil.TensorInfo;

public final class AnyLength {
  /** The input's shape, with the length at which it has the given number of bytes. */
  private static int[] shapeFor(TensorInfo input, int bytes) {
    int[] shape = input.shape(), openAxes = input.openAxes();
    if (openAxes.length == 0)
      throw new IllegalArgumentException(input.name() + " has no open axis");
    int axis = openAxes[openAxes.length - 1];
    shape[axis] = bytes / (input.byteSize() / shape[axis]);
    return shape;
  }

  private static void print(Tensor output) {
    if (output.type() != Tensor.Type.F32)
      throw new IllegalArgumentException(output.name() + " is not a float tensor");
    ByteBuffer elements = output.newBuffer();
    output.read(elements);
    System.out.print(Arrays.stream(output.shape()).mapToObj(Integer::toString).collect(Collectors.joining("x")));
    while (elements.hasRemaining()) System.out.print(" " + elements.getFloat());
    System.out.println();
  }

  public static void main(String[] arguments) throws IOException {
    try (ComputeContext context = ComputeContext.cpu(0); Model model = Model.load(arguments[0]);
         Network network = new Network(context, model)) {
      if (model.inputs().size() != 1)
        throw new IllegalArgumentException("this program needs a model with one input");
      Tensor input = network.input(arguments[1]);
      TensorInfo declared = input.info();
      for (int i = 3; i < arguments.length; ++i) {
        byte[] file = Files.readAllBytes(Paths.get(arguments[i]));
        network.resize(input.name(), shapeFor(declared, file.length));
        ByteBuffer elements = ByteBuffer.allocateDirect(file.length).put(file);
        elements.flip();
        input.write(elements);
        network.run();
        print(network.output(arguments[2]));
      }
    }
  }
}
