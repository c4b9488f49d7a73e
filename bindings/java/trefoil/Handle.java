package trefoil;

import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.util.Collections;
import java.util.HashSet;
import java.util.Set;
import java.util.function.LongConsumer;

/**
 * The address of a native object, which is freed when its owner is closed or, failing that, collected. This does the
 * work of java.lang.ref.Cleaner, which Android has only from API 33.
 *
 * <p>The owner holds its own lock for as long as it uses the address. That keeps other threads from closing it, and
 * also keeps it from being collected in the middle of a native call.
 */
final class Handle extends PhantomReference<Object> {
  private static final ReferenceQueue<Object> COLLECTED = new ReferenceQueue<>();
  /** A reference is queued only if it is itself still reachable. */
  private static final Set<Handle> OPEN = Collections.synchronizedSet(new HashSet<>());

  static {
    Thread cleaner = new Thread(Handle::freeCollected, "trefoil-cleaner");
    cleaner.setDaemon(true);
    cleaner.start();
  }

  private final String kind;
  private LongConsumer free;
  private long address;

  /** {@code free} must not refer to the owner, which could then never be collected. */
  Handle(Object owner, String kind, long address, LongConsumer free) {
    super(owner, COLLECTED);
    this.kind = kind;
    this.address = address;
    this.free = free;
    OPEN.add(this);
  }

  private static void freeCollected() {
    while (true) {
      try {
        ((Handle) COLLECTED.remove()).close();
      } catch (InterruptedException ignored) {
        // The thread serves the whole process, so no caller may stop it.
      }
    }
  }

  boolean isOpen() {
    return address != 0;
  }

  long address() {
    if (address == 0)
      throw new IllegalStateException("the " + kind + " is closed");
    return address;
  }

  /** For the rare call that must not wait for the owner's lock. It does nothing once the object has been freed. */
  synchronized void ifOpen(LongConsumer action) {
    if (address != 0)
      action.accept(address);
  }

  synchronized void close() {
    if (address == 0)
      return;
    free.accept(address);
    address = 0;
    free = null;
    OPEN.remove(this);
  }
}
