package spec

import (
	"encoding/json"
	"testing"
)

func TestStoredZonesKeepTheirMeaning(t *testing.T) {
	for old, want := range map[string]string{"+02:00": "<-02>+02", "UTC-5:30": "<+05:30>-05:30", "2": "2", "EST5": "EST5", "Asia/Tokyo": "Asia/Tokyo"} {
		var first, again Definition
		text := `{"options": [{"name": {"value": "time_zone"}, "value": {"value": "` + old + `", "quoted": true}}]}`
		if err := json.Unmarshal([]byte(text), &first); err != nil || first.Option(OptionTimeZone).Value != want {
			t.Errorf("%s of the first release became %+v, %v", old, first.Options, err)
		}
		first.Options[0].Value.Value = old
		data, err := json.Marshal(&first)
		if err != nil || json.Unmarshal(data, &again) != nil || again.Option(OptionTimeZone).Value != old {
			t.Errorf("a new %s came back as %+v, %v", old, again.Options, err)
		}
	}
}
