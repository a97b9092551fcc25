package spec

import (
	"strconv"
)

// WholeOption reads an integer option, which is absent if it is not given.
func (d *Definition) WholeOption(name string, least, absent int64) (int64, error) {
	value := d.Option(name)
	if !value.Given() {
		return absent, nil
	}
	n, err := strconv.ParseInt(value.Value, 10, 64)
	if err != nil || n < least {
		return 0, Refuse(value, "invalid value %q for option %s", value.Value, name).WithHint("Give a whole number, %d or more.", least)
	}
	return n, nil
}
