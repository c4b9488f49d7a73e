# The native library finds these by name.
-keep,includedescriptorclasses class trefoil.Native { *; }
# This field is only ever written. It is what keeps a bound buffer from being collected.
-keepclassmembers class trefoil.Port { java.nio.ByteBuffer bound; }
