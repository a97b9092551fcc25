package mqtt

import (
	"bufio"
	"bytes"
	"fmt"
	"testing"
)

func TestPatterns(t *testing.T) {
	for _, c := range [][4]string{
		{"z/{device#}", "z/+/#", "z/barn/north", "[barn/north] true"},
		{"z/{device#}", "z/+/#", "z", "[] false"},
		{"{a}/+/{b}/#", "+/+/+/#", "1/2/3", "[1 3] true"},
		{"$share/g/p/{a}", "$share/g/p/+", "p/1", "[1] true"},
		{"$queue/p/{a}", "$queue/p/+", "p/1", "[1] true"},
		{"$queue/p/{a}", "$queue/p/+", "$queue/p/1", "[1] true"},
		{"$queue/p/{a}", "$queue/p/+", "q/1", "[] false"},
	} {
		p, err := ParsePattern(c[0], true)
		values, matches := p.Match(nil, []byte(c[2]))
		if got := fmt.Sprintf("%s %t", values, matches); err != nil || p.Filter() != c[1] || got != c[3] {
			t.Errorf("%s is %s, and on %s gives %s, %v", c[0], p.Filter(), c[2], got, err)
		}
	}
	for _, bad := range []string{"{a#}/b", "a/{#}", "a/#/b", "a{b}"} {
		if _, err := ParsePattern(bad, true); err == nil {
			t.Errorf("%s is taken", bad)
		}
	}
}

// FuzzReceive plays a broker of either version that sends anything.
func FuzzReceive(f *testing.F) {
	f.Add(false, []byte("\x90\x04\xff\xfe\x00\x01\x32\x08\x00\x01t\x00\x01\x00{}\x34\x06\x00\x01t\x00\x02\x00\x62\x02\x00\x02"))
	f.Add(true, []byte("\x20\x02\x01\x00\x90\x03\xff\xfe\x01\xb0\x02\xff\xfd\x31\x05\x00\x01t{}\xd0\x00"))
	f.Fuzz(func(t *testing.T, version3 bool, stream []byte) {
		const limit = 16
		c := &Conn{config: Config{Version3: version3}, in: bufio.NewReader(bytes.NewReader(stream))}
		for {
			messages, err := c.Receive(limit)
			if err != nil {
				return
			}
			for _, m := range messages {
				if m.Size <= limit && m.Size != len(m.Payload) {
					t.Fatalf("a payload of %d bytes has %d", m.Size, len(m.Payload))
				}
			}
		}
	})
}
