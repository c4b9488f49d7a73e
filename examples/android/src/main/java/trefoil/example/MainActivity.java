package trefoil.example;

import android.app.Activity;
import android.content.res.AssetFileDescriptor;
import android.graphics.Bitmap;
import android.graphics.BitmapFactory;
import android.graphics.Color;
import android.os.Bundle;
import android.view.Gravity;
import android.widget.TextView;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import trefoil.ComputeContext;
import trefoil.Model;
import trefoil.Network;
import trefoil.TrefoilException;

/** Classifies a sneaker, which is class 7, on the CPU and on the GPU. */
public final class MainActivity extends Activity {
  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    TextView text = new TextView(this);
    text.setGravity(Gravity.CENTER);
    setContentView(text);
    // The first start compiles the OpenCL kernels, which is too slow for the UI thread.
    Thread worker = new Thread(() -> {
      String report = report(false) + "\n\n" + report(true);
      runOnUiThread(() -> text.setText(report));
    });
    worker.start();
  }

  private String report(boolean onGpu) {
    try (ComputeContext context =
             onGpu ? ComputeContext.openCl(0, getCodeCacheDir().getPath(), "") : ComputeContext.cpu(0);
         Model model = loadModel(); Network network = new Network(context, model)) {
      return context.description() + "\nclass " + classify(network, loadPicture());
    } catch (IOException | TrefoilException failure) {
      return failure.getMessage();
    }
  }

  private Model loadModel() throws IOException {
    try (AssetFileDescriptor asset = getAssets().openFd("fashion_int8.tflite")) {
      return Model.load(asset.getParcelFileDescriptor().getFd(), asset.getStartOffset(), asset.getLength());
    }
  }

  private Bitmap loadPicture() throws IOException {
    try (InputStream file = getAssets().open("images/sneaker.png")) {
      return BitmapFactory.decodeStream(file);
    }
  }

  private static int classify(Network network, Bitmap picture) {
    ByteBuffer pixels = network.input(0).newBuffer();
    for (int y = 0; y < picture.getHeight(); ++y) {
      for (int x = 0; x < picture.getWidth(); ++x) pixels.put((byte) (Color.green(picture.getPixel(x, y)) - 128));
    }
    pixels.rewind();
    network.input(0).write(pixels);
    network.run();

    ByteBuffer scores = network.output(0).newBuffer();
    network.output(0).read(scores);
    int best = 0;
    for (int i = 1; i < scores.limit(); ++i) {
      if (scores.get(i) > scores.get(best))
        best = i;
    }
    return best;
  }
}
