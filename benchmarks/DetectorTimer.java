import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import moa.classifiers.core.driftdetection.AbstractChangeDetector;
import moa.options.ClassOption;

/** Prints the values a second of one of MOA's detectors, on values that are already in memory. */
public class DetectorTimer {
    static int alarms(AbstractChangeDetector detector, double[] values) {
        int alarms = 0;
        for (double value : values) {
            detector.input(value);
            if (detector.getChange()) alarms++;
        }
        return alarms;
    }

    public static void main(String[] arguments) throws Exception {
        var stored = ByteBuffer.wrap(Files.readAllBytes(Path.of(arguments[1]))).asDoubleBuffer();
        var values = new double[stored.remaining()];
        stored.get(values);
        var clock = ManagementFactory.getThreadMXBean();
        long fastest = Long.MAX_VALUE, alarms = 0;
        for (int pass = 0; pass < Integer.parseInt(arguments[2]); pass++) {
            var detector = (AbstractChangeDetector)
                ClassOption.cliStringToObject(arguments[0], AbstractChangeDetector.class, null);
            detector.prepareForUse();
            long started = clock.getCurrentThreadCpuTime();
            alarms = alarms(detector, values);
            fastest = Math.min(fastest, clock.getCurrentThreadCpuTime() - started);
        }
        System.out.println(alarms + " " + values.length * 1e9 / fastest);
    }
}
