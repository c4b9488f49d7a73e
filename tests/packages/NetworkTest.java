import java.io.File;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.ReadOnlyBufferException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import trefoil.Camera;
import trefoil.CameraOptions;
import trefoil.ComputeContext;
import trefoil.Mapping;
import trefoil.Model;
import trefoil.Network;
import trefoil.Node;
import trefoil.Options;
import trefoil.Tensor;
import trefoil.TensorInfo;
import trefoil.TrefoilException;

/** Shapes, state, memory and the camera through Java. test_c_and_java.py puts the models in the current folder. */
public final class NetworkTest {
  private static ComputeContext context;

  private static <T extends Throwable> T thrown(Class<T> kind, Runnable action) {
    try {
      action.run();
    } catch (RuntimeException exception) {
      return kind.cast(exception);
    }
    throw new AssertionError("expected " + kind);
  }

  private static void refused(String cause, Runnable action) {
    String message = thrown(TrefoilException.class, action).getMessage();
    assert message.contains(cause) : message;
  }

  private static ByteBuffer floats(float... values) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(4 * values.length).order(ByteOrder.nativeOrder());
    buffer.asFloatBuffer().put(values);
    return buffer;
  }

  private static boolean holds(Tensor tensor, float... values) {
    ByteBuffer elements = tensor.newBuffer();
    tensor.read(elements);
    return elements.equals(floats(values));
  }

  private static boolean are(int[] got, int... expected) {
    return Arrays.equals(got, expected);
  }

  private static Network network(String name, Options options) {
    try (Model model = Model.load(name + ".onnx")) {
      return new Network(context, model, options);
    }
  }

  /** The model is y = |x + bias|. */
  private static void runSum(Network network, float... x) {
    network.input("x").write(floats(x));
    network.input("bias").write(floats(1));
    network.run();
  }

  private static void shapesFollowResizes() {
    try (Model model = Model.load("sum.onnx");
         Network network = new Network(context, model, new Options().inputShape("x", 1, 2))) {
      TensorInfo declared = model.inputs().get(0);
      assert declared.name().equals("x") && are(declared.shape(), 1, 1) && are(declared.openAxes(), 1);
      assert model.inputs().size() == 2 && model.outputs().get(0).name().equals("y");
      refused("no input named 'z'", () -> model.validate(new Options().inputShape("z", 1)));

      Tensor y = network.output("y");
      assert y == network.output(0) && network.input("bias") == network.input(1) && are(y.shape(), 1, 2);
      network.resize("x", 1, 3);
      runSum(network, 1, -4, 7);
      assert holds(y, 2, 3, 8);
      network.resize(new int[] {1, 1}, new int[] {1});
      refused("wrong rank", () -> network.resize("x", 5));
      refused("no output named 'x'", () -> network.output("x"));
      thrown(IllegalArgumentException.class, () -> network.resize(new int[] {1, 1}));
      thrown(NullPointerException.class, () -> network.resize(new int[] {1, 1}, null));
      runSum(network, -9);
      assert holds(y, 8);
    }
  }

  private static void optionsReachTheNetwork() {
    Options options = new Options().tap("sum").constantInput("bias", floats(-10)).cpuShares(1);
    try (Network original = network("sum", options); Network network = original.copy()) {
      original.close();
      runSum(network, 4);
      assert holds(network.output("sum"), -6) && holds(network.output("y"), 6);
      List<Node> nodes = network.nodes();
      assert network.profile().length == nodes.size() && network.arenaBytes() > 0;
      assert nodes.get(0).name().equals("sum") && nodes.get(0).op().equals("Add");
      assert nodes.get(0).backend() == Node.Backend.CPU && !nodes.get(0).kernel().isEmpty();
    }
    try (Network network = network("double", new Options().halfPrecision(true))) {
      // A half cannot hold 2049.
      network.input("x").write(floats(2049));
      network.run();
      assert holds(network.output("y"), 4096);
    }
    refused("tensor bytes", () -> network("sum", new Options().maxTensorBytes(1)));
    refused("total bytes", () -> network("sum", new Options().maxTotalBytes(1)));
    refused("nodes", () -> network("sum", new Options().maxNodes(1)));
    refused("nest", () -> network("loop", new Options().maxNesting(0)));
    try (Model model = Model.load("loop.onnx", new Options().maxIterations(2));
         Network network = new Network(context, model)) {
      setCount(network, 3);
      refused("the limit on iterations is 2", network::run);
    }
  }

  private static void aTiedCacheGrowsAndResets() {
    Options options = new Options().inputShape("past", 2, 0).tie("past", "present").cacheCapacity(16);
    try (Network network = network("cache", options)) {
      Tensor past = network.input("past");
      assert past.map().byteSize() == 0;
      for (int token = 1; token <= 3; ++token) {
        network.input("token").write(floats(token, -token));
        network.run();
      }
      assert holds(past, 1, 2, 3, -1, -2, -3);
      int row = past.info().strides()[0];
      Mapping mapping = past.map();
      ByteBuffer second = floats(0, 0, 0);
      mapping.read(4 * row, second);
      assert row >= 16 && mapping.byteSize() == 4 * (row + 3) && second.equals(floats(-1, -2, -3));
      network.reset();
      thrown(IllegalStateException.class, () -> mapping.read(0, second));
      assert are(past.shape(), 2, 0);
    }
  }

  private static void aMappingEndsBeforeItsMemoryCanMove() {
    Network network = network("sum", new Options().inputShape("x", 1, 2));
    Tensor x = network.input("x");
    runSum(network, 1, 2);
    try (Mapping mapping = x.map()) {
      mapping.write(4, floats(-8));
      thrown(IndexOutOfBoundsException.class, () -> mapping.write(5, floats(0)));
      thrown(IndexOutOfBoundsException.class, () -> mapping.read(-1, floats(0)));
    }
    network.run();
    assert holds(network.output("y"), 2, 7);

    Runnable resize = () -> network.resize("x", 1, 1000), bind = () -> x.bind(x.newBuffer());
    Runnable[] endings = {network::run, network::profile, x::map, resize, bind, network::close};
    for (Runnable ending : endings) {
      Mapping mapping = x.map();
      ending.run();
      thrown(IllegalStateException.class, () -> mapping.write(0, floats(0)));
      mapping.close();
    }
    thrown(IllegalStateException.class, x::map);
  }

  private static void boundBuffersAreUsedInPlace() {
    ByteBuffer y = floats(0, 0, 0);
    try (Network network = network("sum", new Options().inputShape("x", 1, 2))) {
      Tensor output = network.output("y");
      thrown(ReadOnlyBufferException.class, () -> output.bind(y.asReadOnlyBuffer()));
      thrown(IllegalArgumentException.class, () -> output.bind(ByteBuffer.allocate(8)));
      refused("too small", () -> output.bind(floats(0)));
      output.bind(y.duplicate().position(4));
      runSum(network, 1, -4);
      try (Mapping mapping = output.map()) {
        assert mapping.byteSize() == 8 && y.equals(floats(0, 2, 3));
      }
      network.resize("x", 1, 3);
      refused("outgrown", network::run);
      output.allocate();
      runSum(network, 4, 5, 6);
      assert holds(output, 5, 6, 7);
    }
    assert y.equals(floats(0, 2, 3));
  }

  private static void setCount(Network network, long count) {
    network.input("x").write(floats(1, 2));
    network.input("count").write(network.input("count").newBuffer().putLong(0, count));
  }

  private static void runsAreStartedAndCancelled() {
    Network network = network("loop", new Options().maxIterations(Long.MAX_VALUE));
    setCount(network, Long.MAX_VALUE);
    CompletableFuture<TrefoilException> endless =
        CompletableFuture.supplyAsync(() -> thrown(TrefoilException.class, network::run));
    while (!endless.isDone()) network.cancel();
    assert endless.join().code() == TrefoilException.Code.CANCELLED;

    network.start();
    Tensor x = network.input("x");
    Runnable[] calls = {network::run, network::arenaBytes, x::map,
        () -> x.write(x.newBuffer()), () -> x.bind(x.newBuffer()), () -> network.resize("x", 2)};
    for (Runnable call : calls) refused("a run has been started", call);
    network.cancel();
    assert thrown(TrefoilException.class, network::await).code() == TrefoilException.Code.CANCELLED;

    setCount(network, 3);
    network.start();
    network.await();
    assert holds(network.output("y"), -1, -2);
    setCount(network, Long.MAX_VALUE);
    network.start();
    network.close();
    network.cancel();
  }

  private static void theCameraTakesItsOptions() {
    // Two rows of three RGBA pixels. Red counts them, green is 10 more, and blue 20 more.
    ByteBuffer frame = ByteBuffer.allocateDirect(24);
    for (int i = 0; i < 24; ++i) frame.put(i, (byte) (i / 4 + i % 4 * 10));
    CameraOptions packed = new CameraOptions(CameraOptions.Format.RGBA, 2, 3, 0);
    ByteBuffer[] planes = {frame, frame.duplicate().position(1), frame.duplicate().position(2).asReadOnlyBuffer()};
    for (CameraOptions options : List.of(packed, CameraOptions.rgbPlanes(2, 3, 12, 4))) {
      options.crop(1, 1, 1, 2).rotation(180).size(2, 2).fit(CameraOptions.Fit.LETTERBOX_TOP_LEFT).padding(7, 8, 9);
      options.filter(CameraOptions.Filter.NEAREST).nchw(true).bgr(true).mean(1, 2, 3).scale(1, 2, -1);
      Camera camera = new Camera(context, options);
      ByteBuffer image = floats(new float[12]);
      camera.convertToBuffer(image, options == packed ? new ByteBuffer[] {frame} : planes);
      assert image.equals(floats(24, 23, 6, 6, 26, 24, 12, 12, -2, -1, -6, -6));
      assert are(camera.content(), 0, 0, 1, 2) && Arrays.equals(camera.pointToFrame(0, 0), new float[] {3, 2});
      assert Arrays.equals(camera.boxToFrame(0, 0, 1, 2), new float[] {2, 1, 3, 2});
      refused("wrong number of planes", () -> camera.convertToBuffer(image, frame, frame));
      camera.close();
      thrown(IllegalStateException.class, () -> camera.convertToBuffer(image, frame));
    }
    try (Camera mirrored = new Camera(context, packed.mirror(true))) {
      assert Arrays.equals(mirrored.pointToFrame(0, 0), new float[] {1, 2});
      refused("too short", () -> mirrored.convertToBuffer(floats(new float[12]), frame.duplicate().position(2)));
    }
  }

  private static void collectUntil(BooleanSupplier isDone) throws InterruptedException {
    for (int tries = 0; !isDone.getAsBoolean(); ++tries) {
      assert tries < 1000 : "it was never freed";
      System.gc();
      Thread.sleep(10);
    }
  }

  /** A model above 4 MiB keeps its file open for as long as it or one of its networks lives. */
  private static boolean isLargeModelOpen() {
    for (File descriptor : new File("/proc/self/fd").listFiles()) {
      if (descriptor.length() == new File("large.onnx").length())
        return true;
    }
    return false;
  }

  private static void whatWasNotClosedIsFreedButNotTooSoon() throws InterruptedException {
    Tensor x = new Network(context, Model.load("large.onnx")).input("x");
    ByteBuffer buffer = x.newBuffer().putFloat(0, 5);
    WeakReference<ByteBuffer> bound = new WeakReference<>(buffer);
    x.bind(buffer);
    buffer = null;
    WeakReference<Object> other = new WeakReference<>(new Object());
    collectUntil(() -> other.get() == null);
    // The tensor alone keeps its network, and the network its buffer.
    ByteBuffer first = floats(0);
    x.map().read(0, first);
    assert isLargeModelOpen() && bound.get() != null && first.getFloat(0) == 5;

    x = null;
    collectUntil(() -> !isLargeModelOpen() && bound.get() == null);
  }

  public static void main(String[] arguments) throws InterruptedException {
    context = arguments[0].equals("cpu") ? ComputeContext.cpu(2) : ComputeContext.openCl(1, "", "");
    shapesFollowResizes();
    optionsReachTheNetwork();
    aTiedCacheGrowsAndResets();
    aMappingEndsBeforeItsMemoryCanMove();
    boundBuffersAreUsedInPlace();
    runsAreStartedAndCancelled();
    theCameraTakesItsOptions();
    whatWasNotClosedIsFreedButNotTooSoon();
    System.out.println("ok");
  }
}
