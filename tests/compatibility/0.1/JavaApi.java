// The Java API of Trefoil 0.1. Run it in this folder, with quantized.tflite as its standard input.
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import trefoil.ComputeContext;
import trefoil.Model;
import trefoil.Network;
import trefoil.Tensor;
import trefoil.TrefoilException;

public class JavaApi {
  static void check(boolean holds) {
    if (!holds)
      throw new AssertionError();
  }

  static void classify(ComputeContext context, Model model) {
    try (context; model; Network network = new Network(context, model)) {
      Tensor input = network.input(0), output = network.output(0);
      check(!context.description().isEmpty() && network.inputCount() == 1 && network.outputCount() == 1);
      check(input.name().equals("image") && input.type() == Tensor.Type.S8
          && Arrays.equals(input.shape(), new int[] {1, 3, 8, 8}));
      check(output.scale() == 1f / 256 && output.zeroPoint() == -128);

      ByteBuffer pixels = input.newBuffer(), scores = output.newBuffer();
      for (int i = 0; i < input.byteSize(); ++i) pixels.put(i, (byte) (i * 37 % 256 - 128));
      network.reset();
      input.write(pixels);
      network.run();
      output.read(scores);
      check(scores.equals(ByteBuffer.wrap(new byte[] {-23, -52, -94, -86})));

      try (Network refused = new Network(context, model, 100)) {
        check(refused == null);
      } catch (TrefoilException refusal) {
        check(refusal.code() == TrefoilException.Code.OUT_OF_MEMORY && !refusal.getMessage().isEmpty());
      }
    }
  }

  public static void main(String[] arguments) throws Exception {
    for (String type : "F32 F16 BF16 U8 S8 S16 S32 S64 BOOL".split(" ")) Tensor.Type.valueOf(type);
    for (String code : "INVALID_ARGUMENT UNSUPPORTED NOT_READY BAD_FILE OUT_OF_MEMORY DEVICE CANCELLED".split(" ")) {
      TrefoilException.Code.valueOf(code);
    }
    byte[] file = Files.readAllBytes(Path.of("quantized.tflite"));
    classify(ComputeContext.reference(), Model.load("quantized.tflite"));
    classify(ComputeContext.cpu(2), Model.load(0, 0, file.length));
    classify(
        ComputeContext.openCl(1, "", ""), Model.fromBuffer(ByteBuffer.allocateDirect(file.length).put(file).flip()));
  }
}
