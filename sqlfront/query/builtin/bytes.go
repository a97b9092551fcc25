package builtin

import (
	"bytes"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

func init() {
	register([]entry{
		{sig: "md5(T) text for text bytea", run: func(c *call, a []datum) datum {
			sum := md5.Sum(a[0].Bytes)
			return c.built(hex.AppendEncode(c.buffer, sum[:]))
		}},
		{sig: "sha256(bytea) bytea", run: func(c *call, a []datum) datum {
			sum := sha256.Sum256(a[0].Bytes)
			return c.built(append(c.buffer, sum[:]...))
		}},
		{sig: "encode(bytea,text) text", run: encode},
		{sig: "decode(text,text) bytea", run: decode},
		{sig: "convert_to(text,name) bytea", run: func(_ *call, a []datum) datum { checkUTF8(a[1]); return a[0] }},
		{sig: "convert_from(bytea,name) text", run: func(c *call, a []datum) datum { checkUTF8(a[1]); return c.ParseText(value.Text, a[0].Bytes) }},
		{sig: "get_byte(bytea,int4) int4", run: func(_ *call, a []datum) datum {
			if a[1].Int < 0 || a[1].Int >= int64(len(a[0].Bytes)) {
				value.Raise("2202E", "index %d out of valid range, 0..%d", a[1].Int, len(a[0].Bytes)-1)
			}
			return value.Int(int(a[0].Bytes[a[1].Int]))
		}},
		{sig: "gen_random_uuid() uuid", flags: volatile, run: func(c *call, _ []datum) datum {
			id := append(c.buffer, make([]byte, 16)...)
			rand.Read(id)
			id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
			return c.built(id)
		}},
	})
}

func checkUTF8(name datum) {
	if !strings.EqualFold(strings.ReplaceAll(name.Text(), "-", ""), "utf8") {
		panic(value.Unsupported("the encoding %q", name.Bytes))
	}
}

func unknownEncoding(name datum) {
	value.Raise(sqlerr.InvalidParameterValue, `unrecognized encoding: "%.100s"`, name.Bytes)
}

func encode(c *call, a []datum) datum {
	b, data := c.buffer, a[0].Bytes
	switch strings.ToLower(a[1].Text()) {
	case "hex":
		b = hex.AppendEncode(b, data)
	case "base64":
		const line = 57
		for ; len(data) >= line; data = data[line:] {
			b = append(base64.StdEncoding.AppendEncode(b, data[:line]), '\n')
		}
		b = base64.StdEncoding.AppendEncode(b, data)
	case "escape":
		for _, ch := range data {
			if ch == 0 || ch >= 0x80 {
				b = fmt.Appendf(b, `\%03o`, ch)
			} else if b = append(b, ch); ch == '\\' {
				b = append(b, ch)
			}
		}
	default:
		unknownEncoding(a[1])
	}
	return c.built(b)
}

func decode(c *call, a []datum) datum {
	var b []byte
	var err error
	switch name, text := strings.ToLower(a[1].Text()), bytes.Join(bytes.Fields(a[0].Bytes), nil); name {
	case "hex":
		b, err = hex.AppendDecode(c.buffer, text)
	case "base64":
		b, err = base64.StdEncoding.AppendDecode(c.buffer, text)
	case "escape":
		return c.ParseText(value.Bytea, a[0].Bytes)
	default:
		unknownEncoding(a[1])
	}
	if err != nil {
		value.Raise(sqlerr.InvalidParameterValue, "invalid %s data", a[1].Bytes)
	}
	return c.built(b)
}
