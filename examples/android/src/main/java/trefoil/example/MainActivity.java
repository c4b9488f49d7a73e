package trefoil.example;

import android.Manifest;
import android.app.Activity;
import android.content.pm.PackageManager;
import android.content.res.AssetFileDescriptor;
import android.graphics.Color;
import android.hardware.camera2.CameraManager;
import android.media.Image;
import android.os.Bundle;
import android.os.Handler;
import android.os.HandlerThread;
import android.view.Gravity;
import android.view.SurfaceHolder;
import android.view.SurfaceView;
import android.widget.FrameLayout;
import android.widget.TextView;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import trefoil.CameraOptions;
import trefoil.ComputeContext;
import trefoil.Model;
import trefoil.TrefoilException;

/** Shows what the back camera sees, and names the piece of clothing in the middle of it. */
public final class MainActivity extends Activity implements SurfaceHolder.Callback, BackCamera.Listener {
  /** The demo model is too small to gain from the GPU. Try this with a larger one. */
  private static final boolean USES_GPU = false;

  private final HandlerThread thread = new HandlerThread("frames");
  private Handler worker;
  private TextView text;

  // Only the worker uses these.
  private final List<String> labels = new ArrayList<>();
  private BackCamera camera;
  private FrameClassifier classifier;

  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    thread.start();
    worker = new Handler(thread.getLooper());
    text = new TextView(this);
    text.setGravity(Gravity.CENTER);
    text.setTextColor(Color.YELLOW);
    text.setTextSize(24);
    if (checkSelfPermission(Manifest.permission.CAMERA) == PackageManager.PERMISSION_GRANTED)
      showPreview();
    else
      requestPermissions(new String[] {Manifest.permission.CAMERA}, 0);
  }

  @Override
  public void onRequestPermissionsResult(int request, String[] permissions, int[] results) {
    if (results.length > 0 && results[0] == PackageManager.PERMISSION_GRANTED) {
      showPreview();
    } else {
      text.setText("This example needs the camera.");
      setContentView(text);
    }
  }

  @Override
  protected void onDestroy() {
    worker.post(this::stop);
    thread.quitSafely();
    super.onDestroy();
  }

  @Override
  public void surfaceCreated(SurfaceHolder holder) {
    worker.post(
        () -> camera = new BackCamera(getSystemService(CameraManager.class), holder.getSurface(), worker, this));
  }

  @Override
  public void surfaceChanged(SurfaceHolder holder, int format, int width, int height) {}

  @Override
  public void surfaceDestroyed(SurfaceHolder holder) {
    worker.post(this::stop);
  }

  @Override
  public void onFrame(Image frame, int rotation) {
    Image.Plane[] planes = frame.getPlanes();
    try {
      // Only a frame can tell its strides.
      if (classifier == null) {
        CameraOptions frames = CameraOptions.yuvPlanes(frame.getHeight(), frame.getWidth(), planes[0].getRowStride(),
            planes[1].getRowStride(), planes[1].getPixelStride());
        load(frames.rotation(rotation));
      }
      int best = classifier.classify(planes[0].getBuffer(), planes[1].getBuffer(), planes[2].getBuffer());
      show(labels.get(best) + " " + Math.round(100 * classifier.probability(best)) + "%");
    } catch (IOException | TrefoilException failure) {
      onFailure(failure.getMessage());
      worker.post(this::stop);
    }
  }

  @Override
  public void onFailure(String message) {
    show(message);
  }

  private void showPreview() {
    SurfaceView preview = new SurfaceView(this);
    preview.getHolder().setFixedSize(BackCamera.WIDTH, BackCamera.HEIGHT);
    preview.getHolder().addCallback(this);
    // The phone is upright, so the frame is turned on its side.
    int width = getResources().getDisplayMetrics().widthPixels;
    int height = width * BackCamera.WIDTH / BackCamera.HEIGHT;
    FrameLayout layers = new FrameLayout(this);
    layers.addView(preview, new FrameLayout.LayoutParams(width, height, Gravity.CENTER));
    layers.addView(text);
    setContentView(layers);
  }

  private void load(CameraOptions frames) throws IOException {
    labels.clear();
    try (Scanner lines = new Scanner(getAssets().open("labels.txt"), "UTF-8")) {
      while (lines.hasNextLine()) labels.add(lines.nextLine());
    }
    try (AssetFileDescriptor asset = getAssets().openFd("fashion_f32.tflite");
         Model model = Model.load(asset.getParcelFileDescriptor().getFd(), asset.getStartOffset(), asset.getLength());
         ComputeContext context =
             USES_GPU ? ComputeContext.openCl(0, getCodeCacheDir().getPath(), "") : ComputeContext.cpu(0)) {
      classifier = new FrameClassifier(context, model, frames);
    }
  }

  private void stop() {
    if (camera != null)
      camera.close();
    if (classifier != null)
      classifier.close();
    camera = null;
    classifier = null;
  }

  private void show(String message) {
    runOnUiThread(() -> text.setText(message));
  }
}
