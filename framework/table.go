package framework

// A table is a map that is ready at its zero value, and gives its memory back
// when a burst is over. A plain map keeps the room of its largest size.
type table[K comparable, V any] struct {
	m    map[K]V
	peak int
}

// keptRoom is how many entries' room an empty table may keep for its next use.
const keptRoom = 64

func (t *table[K, V]) put(key K, value V) {
	if t.m == nil {
		t.m = make(map[K]V)
	}
	t.m[key] = value
	t.peak = max(t.peak, len(t.m))
}

// delete may replace the map. A range over the old one still sees each key once.
func (t *table[K, V]) delete(key K) {
	delete(t.m, key)
	if t.peak > keptRoom && len(t.m) < t.peak/16 {
		// Not maps.Clone, which would keep the room too.
		left := t.m
		*t = table[K, V]{}
		for key, value := range left {
			t.put(key, value)
		}
	}
}
