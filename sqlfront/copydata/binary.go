package copydata

import (
	"bytes"
	"encoding/binary"
)

const signature = "PGCOPY\n\xff\r\n\x00"

func (d *Decoder) startBinary() error {
	const size, withOIDs = len(signature) + 8, 1 << 16
	if err := d.need(size); err != nil {
		return err
	}
	switch {
	case !bytes.HasPrefix(d.unread, []byte(signature)):
		return badFormat("COPY file signature not recognized")
	case len(d.unread) < size:
		return badFormat("invalid COPY file header (missing flags or length)")
	case binary.BigEndian.Uint32(d.unread[len(signature):]) >= withOIDs:
		return badFormat("unrecognized critical flags in COPY file header")
	}
	end := size + int(binary.BigEndian.Uint32(d.unread[size-4:]))
	if end <= MaxRowBytes {
		if err := d.need(end); err != nil {
			return err
		}
	}
	if len(d.unread) < end {
		return badFormat("invalid COPY file header (wrong length)")
	}
	d.unread = d.unread[end:]
	return nil
}

// binaryRows decodes up to n rows that have arrived whole, or else waits for
// the next one.
func (d *Decoder) binaryRows(n int) error {
	n -= d.evenRows(n)
	data, fields := d.unread, d.fields
	for ; n > 0 && len(data) >= 2 && int(binary.BigEndian.Uint16(data)) == len(fields); n-- {
		d.line++
		rest := data[2:]
		for i := range fields {
			f := &fields[i]
			size := len(rest) // too much, unless there is a length to read
			if len(rest) >= 4 {
				size = int(int32(binary.BigEndian.Uint32(rest)))
			}
			switch {
			case size >= 0 && size <= len(rest)-4:
				if err := f.vector.ParseBinary(rest[4 : 4+size]); err != nil {
					return d.blameValue(err, *f, nil)
				}
				rest = rest[4+size:]
			case size != -1:
				d.dropPartialRow(i)
				d.unread = data
				d.line--
				return d.awaitRow()
			case f.NotNull:
				return d.blameRow(d.nullViolation(f.Column), nil)
			default:
				f.vector.AppendNull()
				rest = rest[4:]
			}
		}
		data = rest
	}
	if d.unread = data; n == 0 {
		return nil
	}
	return d.awaitRow()
}

// evenRows decodes up to n rows a column at a time, as long as they all have
// the same length: no NULL, and no type whose size varies.
func (d *Decoder) evenRows(n int) (rows int) {
	stride := 2
	for _, f := range d.fields {
		if f.Type.Kind.BinarySize() == 0 {
			return 0
		}
		stride += 4 + f.Type.Kind.BinarySize()
	}
	data, held := d.unread, d.fields[0].vector.Len()
	for n = min(n, len(data)/stride); rows < n && int(binary.BigEndian.Uint16(data[rows*stride:])) == len(d.fields); {
		rows++
	}
	for i, start := 0, 2; i < len(d.fields) && rows > 0; i++ {
		rows = d.fields[i].vector.ScanBinary(data[start:], stride, rows)
		start += 4 + d.fields[i].Type.Kind.BinarySize()
	}
	for _, f := range d.fields {
		f.vector.Truncate(held + rows)
	}
	d.unread = data[rows*stride:]
	d.line += int64(rows)
	return rows
}

// awaitRow reads until the next row is whole, and checks its framing.
func (d *Decoder) awaitRow() error {
	d.line++
	defer func() { d.line-- }()
	if err := d.need(3); err != nil {
		return err
	}
	if d.ended = len(d.unread) == 0 || string(d.unread) == "\xff\xff"; d.ended {
		return nil
	}
	if len(d.unread) == 1 {
		return d.blameRow(badFormat("unexpected EOF in COPY data"), nil)
	}
	if count := int(int16(binary.BigEndian.Uint16(d.unread))); count == -1 {
		return d.blameRow(badFormat("received copy data after EOF marker"), nil)
	} else if count != len(d.fields) {
		return d.blameRow(badFormat("row field count is %d, expected %d", count, len(d.fields)), nil)
	}
	end := 2
	for _, f := range d.fields {
		end += 4
		if err := d.need(end); err != nil {
			return err
		}
		if len(d.unread) >= end {
			size := int(int32(binary.BigEndian.Uint32(d.unread[end-4:])))
			if size < -1 {
				return d.blameValue(badFormat("invalid field size"), f, nil)
			}
			end += max(size, 0)
		}
		if err := d.need(end); err != nil {
			return err
		}
		if len(d.unread) < end {
			return d.blameValue(badFormat("unexpected EOF in COPY data"), f, nil)
		}
	}
	return nil
}
