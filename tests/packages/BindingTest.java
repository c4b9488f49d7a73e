import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ReadOnlyBufferException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Random;
import trefoil.ComputeContext;
import trefoil.Model;
import trefoil.Network;
import trefoil.Tensor;
import trefoil.TrefoilException;

/**
 * Takes the int8 demo model's path. The model is also in the current folder, beside nonzero.onnx, and 100 bytes into
 * standard input.
 */
public final class BindingTest {
  private static final String AWKWARD_NAME = "model \uD83D\uDC55.tflite";

  private static <T extends Throwable> T thrown(Class<T> kind, Runnable action) {
    try {
      action.run();
    } catch (RuntimeException exception) {
      return kind.cast(exception);
    }
    throw new AssertionError("expected " + kind);
  }

  /** Closes the context and the model first. */
  private static ByteBuffer scores(ComputeContext context, Model model) {
    try (Network network = new Network(context, model)) {
      assert !context.description().isEmpty();
      context.close();
      model.close();
      byte[] noise = new byte[3 + 784];
      new Random(1).nextBytes(noise);
      network.input(0).write(ByteBuffer.allocateDirect(noise.length).put(noise).position(3));
      network.reset();
      network.run();
      ByteBuffer scores = network.output(0).newBuffer();
      network.output(0).read(scores);
      return scores;
    }
  }

  private static void everySourceAndBackendGivesTheSameBytes(byte[] file) {
    ByteBuffer expected = scores(ComputeContext.reference(), Model.load(AWKWARD_NAME));
    assert !expected.equals(ByteBuffer.allocate(10));
    assert expected.equals(scores(ComputeContext.cpu(2), Model.load(0, 100, file.length)));
    ByteBuffer memory = ByteBuffer.allocateDirect(1 + file.length).put((byte) 0).put(file).position(1);
    assert expected.equals(scores(ComputeContext.openCl(1, "cache", ""), Model.fromBuffer(memory)));
  }

  private static void mistakesAreExceptions() {
    TrefoilException missing = thrown(TrefoilException.class, () -> Model.load("no " + AWKWARD_NAME));
    assert missing.code() == TrefoilException.Code.BAD_FILE && missing.getMessage().contains(AWKWARD_NAME);
    thrown(IllegalArgumentException.class, () -> Model.load(AWKWARD_NAME + "\0.txt"));
    thrown(TrefoilException.class, () -> Model.load(0, -1, 8));

    ComputeContext context = ComputeContext.cpu(1);
    Model model = Model.load(AWKWARD_NAME);
    Network network = new Network(context, model);
    Tensor input = network.input(0);
    assert network.inputCount() == 1 && network.outputCount() == 1 && !input.name().isEmpty();
    assert input.type() == Tensor.Type.S8 && Arrays.equals(input.shape(), new int[] {1, 28, 28, 1});
    assert input.scale() == 1 / 255f && input.zeroPoint() == -128 && input.byteSize() == 784;
    thrown(IllegalArgumentException.class, () -> input.write(ByteBuffer.allocate(784)));
    thrown(TrefoilException.class, () -> input.write(ByteBuffer.allocateDirect(783)));
    thrown(ReadOnlyBufferException.class, () -> input.read(input.newBuffer().asReadOnlyBuffer()));

    network.close();
    network.close();
    model.close();
    thrown(IllegalStateException.class, network::run);
    thrown(IllegalStateException.class, () -> input.write(input.newBuffer()));
    thrown(IllegalStateException.class, () -> new Network(context, model));
  }

  private static void aShapeThatDependsOnValuesFollowsEachRun() {
    try (ComputeContext context = ComputeContext.cpu(1); Model model = Model.load("nonzero.onnx");
         Network network = new Network(context, model)) {
      ByteBuffer flags = network.input(0).newBuffer();
      Tensor indices = network.output(0);
      for (int count = 1; count <= 3; ++count) {
        network.input(0).write(flags.putFloat(4 * count, 1));
        network.run();
        assert indices.type() == Tensor.Type.S64 && Arrays.equals(indices.shape(), new int[] {1, count});
        ByteBuffer found = indices.newBuffer();
        indices.read(found);
        assert found.capacity() == 8 * count && found.getLong(8 * (count - 1)) == count;
      }
    }
  }

  public static void main(String[] arguments) throws IOException {
    everySourceAndBackendGivesTheSameBytes(Files.readAllBytes(Paths.get(arguments[0])));
    mistakesAreExceptions();
    aShapeThatDependsOnValuesFollowsEachRun();
    System.out.println("ok");
  }
}
