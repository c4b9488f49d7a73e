plugins {
    id("com.android.application") version "8.7.3"
}

val trefoil = file("../..")

android {
    namespace = "trefoil.example"
    compileSdk = 35

    defaultConfig {
        minSdk = 24
        targetSdk = 35
        ndk.abiFilters += listOf("arm64-v8a", "armeabi-v7a", "x86_64")
        proguardFiles(trefoil.resolve("bindings/java/proguard-rules.pro"))
        externalNativeBuild.cmake {
            // Unoptimised kernels would make a debug build's times meaningless.
            arguments += listOf("-DCMAKE_BUILD_TYPE=Release", "-DTREFOIL_BUILD_JNI=ON")
            arguments += listOf("CLI", "EXAMPLES", "TESTS", "BENCHMARKS").map { "-DTREFOIL_BUILD_$it=OFF" }
            targets += "trefoil_jni"
        }
    }
    externalNativeBuild.cmake.path = trefoil.resolve("CMakeLists.txt")
    sourceSets["main"].java.srcDir(trefoil.resolve("bindings/java"))
    sourceSets["main"].assets.srcDir(trefoil.resolve("examples/fashion_mnist"))
    // Only an uncompressed asset can be opened by its descriptor.
    androidResources.noCompress += listOf("tflite", "onnx")
}
