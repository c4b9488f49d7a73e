// What Trefoil 0.2 added to the Java API. Run it in this folder.
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import trefoil.Camera;
import trefoil.CameraOptions;
import trefoil.ComputeContext;
import trefoil.Mapping;
import trefoil.Model;
import trefoil.Network;
import trefoil.Node;
import trefoil.Options;
import trefoil.Tensor;
import trefoil.TrefoilException;

public class JavaApi {
  static void check(boolean holds) {
    if (!holds)
      throw new AssertionError();
  }

  static float floatAt(Tensor tensor, int index) {
    ByteBuffer element = ByteBuffer.allocateDirect(4).order(ByteOrder.nativeOrder());
    try (Mapping mapping = tensor.map()) {
      mapping.read(4 * index, element);
    }
    return element.getFloat(0);
  }

  static float totalAfter(Network decoder, long... tokens) {
    decoder.resize("ids", 1, tokens.length);
    ByteBuffer ids = decoder.input("ids").newBuffer();
    ids.asLongBuffer().put(tokens);
    decoder.input("ids").bind(ids);
    decoder.start();
    decoder.await();
    return floatAt(decoder.output("total"), 1);
  }

  static void decode(ComputeContext context) {
    Options options = new Options().inputShape("past", 1, 0, 2).tie("past", "present").cacheCapacity(8).tap("rows");
    try (Model model = Model.load("decoder.onnx", options); Network decoder = new Network(context, model, options)) {
      model.validate(options);
      check(Arrays.equals(model.inputs().get(0).openAxes(), new int[] {1})
          && model.outputs().get(1).name().equals("present"));
      decoder.cancel(); // It has no effect on a later run.
      check(totalAfter(decoder, 1, 2, 3) == 60 && totalAfter(decoder, 4) == 100 && floatAt(decoder.output(2), 1) == 40);
      check(Arrays.equals(decoder.input("past").info().shape(), new int[] {1, 4, 2}));
      try (Network copy = decoder.copy()) {
        check(totalAfter(copy, 5) == 50);
      }
      Node first = decoder.nodes().get(0);
      check(first.op().equals("Gather") && first.backend() == Node.Backend.CPU && first.cpuShare() == 0);
      check(decoder.profile().length == decoder.nodes().size() && decoder.arenaBytes() > 0);

      try (Network refused = new Network(context, model, options.maxTotalBytes(10))) {
        check(refused == null);
      } catch (TrefoilException refusal) {
        check(refusal.code() == TrefoilException.Code.OUT_OF_MEMORY);
      }
    }
  }

  // A red 4x8 frame is turned upright, and gets a bar two pixels wide on each side.
  static void convertAFrame(ComputeContext context) {
    CameraOptions options = new CameraOptions(CameraOptions.Format.RGBA, 4, 8, 0);
    options.rotation(90).fit(CameraOptions.Fit.LETTERBOX).nchw(true).padding(2, 2, 2).scale(0.5f, 0.5f, 0.5f);
    ByteBuffer pixels = ByteBuffer.allocateDirect(4 * 8 * 4);
    for (int i = 0; i < pixels.capacity(); i += 4) pixels.put(i, (byte) 200);
    try (Model model = Model.load("model.onnx"); Network network = new Network(context, model);
         Camera camera = new Camera(context, options, network.input(0))) {
      Tensor input = network.input(0);
      camera.convert(input, pixels);
      check(floatAt(input, 1) == 1 && floatAt(input, 2) == 100 && floatAt(input, 64 + 2) == 0);
      ByteBuffer image = input.newBuffer(), copy = input.newBuffer();
      input.read(image);
      camera.convertToBuffer(copy, pixels);
      check(copy.equals(image) && Arrays.equals(camera.boxToFrame(0, 0, 3, 5), new float[] {0, 3, 5, 4}));
    }
  }

  public static void main(String[] arguments) {
    try (ComputeContext context = ComputeContext.cpu(1)) {
      decode(context);
      convertAFrame(context);
    }
  }
}
