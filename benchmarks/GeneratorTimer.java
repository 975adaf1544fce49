import java.lang.management.ManagementFactory;
import moa.options.ClassOption;
import moa.options.OptionHandler;
import moa.streams.InstanceStream;

/** Prints the rows a second of one of MOA's generators, in the fastest of some passes. */
public class GeneratorTimer {
    static volatile double sink;

    public static void main(String[] arguments) throws Exception {
        var stream =
                (InstanceStream) ClassOption.cliStringToObject(arguments[0], InstanceStream.class, null);
        ((OptionHandler) stream).prepareForUse();
        int rows = Integer.parseInt(arguments[1]);
        var clock = ManagementFactory.getThreadMXBean();
        long fastest = Long.MAX_VALUE;
        for (int pass = 0; pass < Integer.parseInt(arguments[2]); pass++) {
            long started = clock.getCurrentThreadCpuTime();
            double labels = 0;
            for (int row = 0; row < rows; row++) labels += stream.nextInstance().getData().classValue();
            sink = labels;
            fastest = Math.min(fastest, clock.getCurrentThreadCpuTime() - started);
        }
        System.out.println(rows * 1e9 / fastest);
    }
}
