package sparkplug

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"tocsin/storage/jsonscan"
)

// message takes a field's number and its value in turn. tests/connect has payloads from Eclipse's own encoder.
func message(fields ...any) (b []byte) {
	for i := 0; i < len(fields); i += 2 {
		field := protowire.Number(fields[i].(int))
		switch value := fields[i+1].(type) {
		case int:
			b = protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), uint64(value))
		default:
			b = protowire.AppendBytes(protowire.AppendTag(b, field, protowire.BytesType), fmt.Appendf(nil, "%s", value))
		}
	}
	return b
}

var (
	start = time.UnixMilli(1717228800000)
	birth = message(3, 0, 2, message(1, "bdSeq", 4, 4, 11, 5), 2, message(1, "t", 2, 1, 4, 1, 10, 0xff), 2, message(1, "u", 2, 2, 4, 7, 10, 1<<32-1))
	death = message(2, message(1, "bdSeq", 11, 5))
)

func data(seq, alias, value int) []byte { return message(3, seq, 2, message(2, alias, 10, value)) }

// read returns each reading as device/tag=value, and then what was not read.
func read(t *testing.T, h *Host, topic string, payload []byte) string {
	result, err := h.Read(Namespace+"/g/"+topic, payload, start)
	if err != nil {
		return err.Error()
	}
	var parts []string
	for line := range bytes.Lines(result.Readings) {
		var r struct {
			Device, Tag string
			Value       json.Number
		}
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatal(err)
		}
		parts = append(parts, fmt.Sprintf("%s/%s=%s", r.Device, r.Tag, r.Value))
	}
	if result.Unread != nil {
		parts = append(parts, result.Unread.Error())
	}
	return strings.Join(parts, " ")
}

func TestLifeOfANode(t *testing.T) {
	h, _ := Load(nil)
	for i, step := range []struct {
		topic           string
		payload         []byte
		want            string
		changed, wanted bool
	}{
		{"NDATA/n", data(9, 1, 1), "no birth has told the name of alias 1", false, true},
		{"NDATA/n", message(2, message(1, "t", 10, 1<<32-1)), `no birth has told the type of "t"`, false, true},
		{"NBIRTH/n", birth, "/online=1 /t=-1 /u=4294967295", true, false},
		{"DBIRTH/n/d", message(3, 1, 2, message(1, "motor", 2, 1, 18, message(2, message(1, "rpm", 4, 2, 10, 0xfffe)))), "d/online=1 d/motor/rpm=-2", true, false},
		{"NDATA/n", data(2, 1, 1<<32-3), "/t=-3", false, false},
		{"DDATA/n/d", message(3, 3, 2, message(2, 1, 18, message(2, message(1, "rpm", 10, 0xfffd)))), "d/motor/rpm=-3", false, false},
		{"NDATA/n", data(255, 2, 1), "/u=1", false, true},
		{"NDATA/n", data(0, 2, 2), "/u=2", false, false},
		{"NBIRTH/n", birth, "/online=1 /t=-1 /u=4294967295", false, false},
		{"NCMD/n", rebirthCommand(0), "", false, false},
		{"NDEATH/n", message(2, message(1, "bdSeq", 11, 4)), "", false, false},
		{"NDEATH/n", death, "/online=0 d/online=0", true, false},
		{"NDEATH/n", death, "", false, false},
		{"NDATA/n", data(1, 2, 3), "/u=3", false, true},
		{"NDATA/n", []byte("{}"), errMalformed.Error(), false, false},
		{"DDATA/n", nil, "the topic is not spBv1.0/group/type/node[/device]", false, false},
	} {
		got := read(t, h, step.topic, step.payload)
		changed, wanted := h.Changed(), len(h.wanted) > 0
		if got != step.want || changed != step.changed || wanted != step.wanted {
			t.Errorf("step %d gives %q, changed %t, rebirth %t", i, got, changed, wanted)
		}
		if again, err := Load(h.Save(nil)); err != nil || again.size != h.size {
			t.Fatalf("step %d cannot be loaded: %v", i, err)
		}
		if i > 0 {
			clear(h.wanted)
		}
		if i == 1 {
			h.want(NodeID{"g", "n"}) // which the birth must settle
		}
	}
}

func TestRebirthsAreAskedOnceInThirtySeconds(t *testing.T) {
	h, _ := Load(nil)
	asked := Asked{}
	var at []int
	for second := range 100 {
		if second < 40 {
			read(t, h, "NDATA/n", data(0, 1, 1))
		}
		for _, c := range h.Rebirths(asked, start.Add(time.Duration(second)*time.Second)) {
			if at = append(at, second); string(c.Topic) != "spBv1.0/g/NCMD/n" {
				t.Errorf("asked on %s", c.Topic)
			}
		}
	}
	if !slices.Equal(at, []int{0, 30, 60}) {
		t.Errorf("asked at %v", at)
	}
}

func FuzzRead(f *testing.F) {
	topics := []string{"NBIRTH/n", "NDATA/n", "NDEATH/n", "DBIRTH/n/d", "DDATA/n/d", "DDEATH/n/d"}
	f.Add(uint8(0), birth, data(1, 1, 1))
	f.Add(uint8(1), death, message(2, message(1, "a", 15, "text", 9, message(1, "Quality", 2, message(3, 500)))))
	f.Add(uint8(3), message(2, message(1, "m", 18, message(2, message(1, "x", 13, 1)))), data(1, 1, 1))
	f.Fuzz(func(t *testing.T, which uint8, first, second []byte) {
		h, _ := Load(nil)
		for i, payload := range [][]byte{first, second} {
			result, err := h.Read(Namespace+"/g/"+topics[(int(which)+i)%len(topics)], payload, start)
			if err != nil {
				continue
			}
			for line := range bytes.Lines(result.Readings) {
				s := jsonscan.Scanner{Text: line, NaN: true}
				if _, err := s.Value(); err != nil || s.End() != nil {
					t.Fatalf("%q is not JSON", line)
				}
			}
		}
		if again, err := Load(h.Save(nil)); err != nil || again.size != h.size {
			t.Fatalf("what was saved cannot be loaded: %v", err)
		}
	})
}
