import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.Map;
import java.util.Properties;

/** Curator's side of the benchmark. It answers each line of JSON from curator.go with one. */
public final class Peer {
    record Request(String Verb, Spec Spec, long Time) {}

    private static Trial trial;

    public static void main(String[] args) throws Exception {
        var json = new ObjectMapper();
        var in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            Map<String, ?> answer;
            try {
                answer = Map.of("reply", handle(json.readValue(line, Request.class)));
            } catch (Exception e) {
                answer = Map.of("error", e.toString());
            }
            System.out.println(json.writeValueAsString(answer));
        }
        System.exit(0);
    }

    private static Map<String, ?> handle(Request request) throws Exception {
        switch (request.Verb()) {
            case "open" -> trial = new Trial(request.Spec());
            case "run" -> {
                return Map.of("Sample", trial.run(request.Time()));
            }
            case "heap" -> {
                System.gc();
                return Map.of("Heap", ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed());
            }
            case "close" -> {
                var ended = trial;
                trial = null;
                ended.close();
            }
            case "version" -> {
                var pom = new Properties();
                pom.load(Peer.class.getResourceAsStream("/META-INF/maven/org.apache.curator/curator-recipes/pom.properties"));
                var version = pom.getProperty("version");
                return Map.of("Version", "Curator " + version + " on Java " + System.getProperty("java.version"));
            }
            default -> throw new IllegalArgumentException("cannot " + request.Verb());
        }
        return Map.of();
    }
}
