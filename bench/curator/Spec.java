import java.util.List;

/** What to do. The fields are those of spec in trial.go, which describes them. */
record Spec(String Work, List<String> Servers, String Path, int Clients, int Workers,
        int Nodes, int Fanout, int Size, int Count, long Hold, long Pause, long Stagger) {

    /** The path of the tree's ith node, counting level by level. */
    String node(int i) {
        return i == 0 ? Path : node((i - 1) / Fanout) + "/n" + i;
    }

    /** The index of the ith worker's client. */
    int seat(int i) {
        return i * Clients / Workers;
    }
}
