package interop

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/recipes/lock"
)

func reader(s *scene) contender { return s.ours(lock.NewRWMutex(s.c, s.path).Reader()) }
func writer(s *scene) contender { return s.ours(lock.NewRWMutex(s.c, s.path).Writer()) }

var curatorReader, curatorWriter = theirs(curator, "reader"), theirs(curator, "writer")

func TestWritersWithCurator(t *testing.T) { testExclusion(t, writer, curatorWriter, "") }

func TestReadersAndWritersExcludeEachOther(t *testing.T) {
	for name, order := range map[string][2]side{
		"docent reads": {reader, curatorWriter}, "docent writes": {writer, curatorReader},
		"Curator reads": {curatorReader, writer}, "Curator writes": {curatorWriter, reader},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.excludes(order[0](s), order[1](s), s.path)
		})
	}
}

func TestReadersShareButDoNotOvertakeAWriter(t *testing.T) {
	for name, sides := range map[string][3]side{
		"docent first":  {reader, curatorReader, writer},
		"Curator first": {curatorReader, reader, curatorWriter},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			first, second := s.holds(sides[0](s)), sides[1](s)
			require.True(t, s.gets(second))
			writing := s.queues(sides[2](s), s.path)
			assert.False(t, s.gets(sides[1](s)))
			s.releases(second)
			writing.waits("a reader is left")
			s.releases(first)
			writing.succeeds()
		})
	}
}

func TestMixedReadersSeeNoWrite(t *testing.T) {
	s := newScene(t)
	var y tally
	s.together(rounds, y.adder(writer(s)), y.adder(curatorWriter(s)), y.reader(reader(s)), y.reader(curatorReader(s)))
	assert.EqualValues(t, 2*rounds, y.value.Load())
}

func TestDowngradeAdmitsCuratorsReaderAndHoldsOffItsWriter(t *testing.T) {
	for name, withReader := range map[string]bool{"writer next": false, "reader next": true} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			rw := lock.NewRWMutex(s.c, s.path)
			write, err := rw.Writer().Acquire(s.ctx)
			require.NoError(t, err)
			theirReader := curatorReader(s)
			var reading call
			if withReader {
				reading = s.queues(theirReader, s.path)
			}
			writing := s.queues(curatorWriter(s), s.path)

			read, err := rw.Downgrade(s.ctx, write.Fence())
			require.NoError(t, err)
			require.NoError(t, write.Release())
			if withReader {
				reading.succeeds()
				s.releases(theirReader)
			}
			writing.waits("docent still reads")
			require.NoError(t, read.Release())
			writing.succeeds()
		})
	}
}

func TestCuratorsDowngradeHoldsOffALaterWriter(t *testing.T) {
	s := newScene(t)
	java := s.open(curator, "writer", s.path)
	java.must("acquire")
	java.must("downgrade")
	ourReader := reader(s)
	require.True(t, s.gets(ourReader))
	s.releases(ourReader)
	assert.False(t, s.gets(writer(s)))
}

// Curator 5.4 puts the read node at the back of the line.
func TestLimitCuratorsDowngradeLetsAWaitingWriterIn(t *testing.T) {
	s := newScene(t)
	java := s.open(curator, "writer", s.path)
	java.must("acquire")
	writing := s.queues(writer(s), s.path)
	java.must("downgrade")
	writing.succeeds()
}
