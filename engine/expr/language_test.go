package expr

import (
	"testing"
	"time"

	"tocsin/storage/column"
)

func TestPrecedence(t *testing.T) {
	expect(t, Options{}, `
		1 + i * 2 => 15 -13 1 -
		(1 + i) * 2 => 16 -12 2 -
		i - j - 1 => 4 -10 - -
		i - -j => 9 -5 - -
		28 \ i / 2 => 2 -2 - -
		-i::text::int + 1 => -6 8 1 -
		(i + 1)::text => 8 -6 1 -
		!i < 5 => t f f -
		NOT i < 5 => t f f -
		! a && true => f t - -
		false = !a => t f - -
		i > 0 || i < 0 && false => t f f -
		i > 0 OR i < 0 AND false => t f f -
		NOT i > 0 AND i < 0 => f t f -
		i + 1 BETWEEN 0 AND 4 + 4 AND true => t f t -
		i = j IS NULL => f f t t
		-1 < i < 5 => f f t -
		7 >= i > -7 => t f t -
		-9 < i <= j < 3 => f t - -
		(-1 < i) = true => t f t -
		i /* a /* nested */ comment */ == 7 -- and another => t f f -
		i--1 => 7 -7 0 -`)
}

func TestNames(t *testing.T) {
	expect(t, Options{}, `
		KEY + "key" => 2 4 6 8
		"Temp °C" > 70 => f t f f
		CASE end WHEN 1 THEN end ELSE -end END => 1 -2 -3 -4
		ISNULL(i) => f f f t
		Std(key) = StdDev(key) AND std(key) > stdp(key) => t
		first(key) + last(key) + count(*) => 9
		all(key > 0) && any(key > 3) => t`)
}

func TestArithmetic(t *testing.T) {
	expect(t, Options{}, `
		i / j => 3.5 -3.5 - -
		1 / (i * 0) => - - - -
		i % j => 1 -1 - -
		mod(i, j) => 1 1 - -
		mod(i, -2.5) => -0.5 -2 0 -
		5 % i => 5 5 - -
		a + a + 1 => 3 1 - -
		big + 1 => - -9223372036854775807 2 0
		big - 1 => 9223372036854775806 - 0 -2
		big * -1 => -9223372036854775807 - -1 1
		big * big => - - 1 1
		-big => -9223372036854775807 - -1 1
		big % -1 => 0 0 0 0
		big = -9223372036854775808 => f t f f
		i * 2147483647 => 15032385529 -15032385529 0 -
		abs(small) => 1 - 3 32767
		abs(big) => 9223372036854775807 - 1 1
		d => 1.5 - Infinity 1e+308
		d * 10 => 15 - Infinity -
		d - d => 0 - - 0
		d / 0 => - - - -
		d > 1e307 => f - t t
		price = 0.1 OR price = 19.99 => t t - f
		i < 0.100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001 => f t t -`)
}

func TestMath(t *testing.T) {
	expect(t, Options{}, `
		exp(d) > 0 => t - t -
		ln(i) > 0 => t - - -
		log10(1000) + log(8, 2) + log(243, 3) => 11 11 11 11
		log(key, 1) => - - - -
		pow(i, 0.5) >= 0 => t - t -
		power(i, -1) IS NULL => f f t t
		floor(d) => 1 - - -
		round(i / 2) => 4 -4 0 -
		round(d, 1) => 1.5 - Infinity 1e+308
		ceil(big) = big => t t t t
		sign(big) => 1 -1 1 -1
		bitAnd(i, 3) + bitOr(key, 8) => 12 11 11 -`)
}

func TestNulls(t *testing.T) {
	expect(t, Options{}, `
		a AND b => - f - f
		a OR b => t - t -
		NOT a => f t - -
		a IS TRUE => t f f f
		a IS NOT FALSE => t f t t
		d IS NOT NULL => t f t t
		i = NULL => - - - -
		NULL > i => - - - -
		i > j => t f - -
		i >= j => t f - -
		i != j => t t - -
		i IS DISTINCT FROM j => t t t f
		i IS NOT DISTINCT FROM 7 => t f f f
		i IN (0, 7) => t f t -
		i IN (7, NULL) => t - - -
		i NOT IN (7, j, 0.5) => f t - -
		s IN ('12', 'été') => f t t -
		i NOT BETWEEN 1 AND j => t t t -
		CASE WHEN i > 0 THEN 'up' WHEN i < 0 THEN 'down' END => up down - -
		CASE i WHEN 7 THEN 1 WHEN 0 THEN j ELSE 2.5 END => 1 2.5 - 2.5
		iif(a, i, j) => 7 2 - -
		coalesce(j, i, 9) => 2 2 0 9
		nullFill(s, 'none') => Pump_1 été 12 none
		nullif(i, 0) => 7 -7 - -
		greatest(i, j) => 7 2 0 -
		least(j, i, 1) => 1 -7 0 1
		count(d) => 3
		sum(i) FILTER (WHERE i > 0) + count(*) FILTER (WHERE j IS NULL)::int => 9`)
}

func TestDolphinDBSemantics(t *testing.T) {
	expect(t, Options{DolphinDB: true}, `
		i / j => 3 -4 - -
		i / 2.0 => 3.5 -3.5 0 -
		i \ j => 3.5 -3.5 - -
		big / -1 => -9223372036854775807 - -1 1
		i % -2 => -1 -1 0 -
		i > j => t f t f
		i <= j => f t f t
		i = j => f f f t
		i < -100 => f f f t
		-100 < i => t t t f
		i = NULL => f f f t
		s < 'a' => t f t t
		i NOT IN (0, 7) => f t f t
		i BETWEEN -7 AND 0 => f t t f
		greatest(i, j) => 7 2 0 -`)
}

// 40.1 as a real is below 40.1, and 0.7 too, so each of these is false unrounded.
func TestLiteralsBesideRealAreRounded(t *testing.T) {
	expect(t, Options{}, `
		r >= 40.1 => t f f -
		40.1 <= r => t f f -
		r = -40.1 => f t f -
		r = '40.1' => t f f -
		ge(r, 40 + 0.1) => t f f -
		r BETWEEN 40.1 AND 50 => t f f -
		between(r, 0.7, 1) => f f t -
		0.7 <= r <= 40.1 => t f t -
		r IN (40.1, 0.7) => t f t -
		abs(r) >= 40.1 => t t f -
		-r >= 40.1 => f t f -
		prev(r) >= 40.1 => - t f f
		mmax(r, 2) >= 40.1 => - t f f
		max(r) >= 40.1 => t
		avg(r) FILTER (WHERE r > 1) = 40.1 => t
		abs(percentile(r, 0)) = '40.1' => t
		coalesce(r, 0.7) = 0.7 => f f t t
		greatest(r, 0) >= 40.1 => t f f f
		nullif(r, 0.7) IS NULL => f f t t
		CASE r WHEN 0.7 THEN 1 ELSE 0 END => 0 0 1 0
		r >= iif(key = 1, 40.1, 0.7) => t f t -
		r::float8 >= 40.1 => t f f -
		firstNot(r, 40.1) = -40.1 => t
		r >= 40.1::float8 => f f f -
		r < 1e300 AND r <> 1e-300 => t t t -
		d::real = 1.5 => t - f -`)
}

func TestText(t *testing.T) {
	expect(t, Options{}, `
		s < 'a' => t f t -
		code = 'A' OR s = code => t f f -
		s LIKE '_t_' => f t f -
		s LIKE '%\_1' => t f f -
		s NOT LIKE '%1%' => f t f -
		s LIKE 'P%m%_' => t f f -
		code LIKE 'A\%' => f f t -
		'AB' LIKE code => f f t -
		s ILIKE 'ÉT%' => f t f -
		like(s, '_t_') => f f f -
		length(s) * 10 + strlen(s) => 66 35 22 -
		upper(s) => PUMP_1 ÉTÉ 12 -
		regexFind(s, '\d', 1) => 5 -1 1 -
		'it''s' => it's it's it's it's
		id = 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11' => t f - -
		raw > '\x01' => f t f -
		doc = '{"a": 1}' => t f f -`)
}

func TestCasts(t *testing.T) {
	expect(t, Options{}, `
		s::int => - - 12 -
		CAST(i AS double precision) / 2 => 3.5 -3.5 0 -
		big::int => - - 1 -1
		d::int => 2 - - -
		i::bool => t t f -
		a::int + a::real => 2 0 - -
		r::text => 40.1 -40.1 0.7 -
		s::varchar(2) => Pu ét 12 -
		r::numeric(2,1) => - - 0.7 -
		plain::jsonb = doc => t t t -
		'NaN'::float8 IS NULL => t t t t
		ts::date = day => t f t -
		ts::timestamp(0) without time zone = '2024-03-04 08:30:16' => t f f -`)
}

func TestTimes(t *testing.T) {
	expect(t, Options{}, `
		ts > '2024-03-04 08:30' => t f t -
		ts >= day => t f t -
		day = DATE '2024-03-10' => f t f -
		tz < timestamp with time zone '2024-07-07 01:31+02' => t t t -
		clock BETWEEN '07:00' AND '19:00' => t f f -
		clock + '1 hour' => 09:00:00 00:30:00 01:00:00 -
		ts - day > '8 hours' => t f - -
		prev(ts) - ts > INTERVAL '5 minutes' => - t - -
		'30 minutes' + ts = '2024-03-04 09:00:15.5' => t f - -
		ts - '1s' < '1969-12-31 23:59:59' => f t - -
		(ts - '2024-03-04 08:30') / interval '1s' = 15.5 => t f - -
		2 * interval '1 hour' / 4 = '30 minutes' => t t t t
		day + 6 - day => 6 6 - -
		hour(ts) => 8 23 - -
		hour(clock) + minuteOfHour(clock) => 8 53 0 -
		weekday(ts) => 1 3 - -
		weekday(day, false) => 0 6 - -
		extract(second FROM ts) => 15.5 59 - -
		extract(epoch FROM ts) => 1709541015.5 -1 - -
		EXTRACT(ISODOW FROM day) => 1 7 - -
		date_part('doy', day) + extract(year from day) => 2088 2094 - -
		hour(tz) => 23 23 - -
		hour(tz AT TIME ZONE 'Europe/Paris') => 1 0 - -`)

	paris, err := column.LoadZone("Europe/Paris")
	if err != nil || paris == time.UTC {
		t.Fatal(paris, err)
	}
	expect(t, Options{Zone: paris}, `
		hour(tz) => 1 0 - -
		weekday(tz) => 0 0 - -
		hour(ts) => 8 23 - -
		tz = '2024-07-07 01:30' => t f f -
		extract(epoch FROM tz) => 1720308600 1704583800 - -`)
}

func TestPartsOfJSON(t *testing.T) {
	expect(t, Options{}, `
		'{"job": "api", "é\n": "x\"y"}'::jsonb ->> 'job' => api api api api
		'{"a\u0062": "x\"y"}'::json->>'ab' => x"y x"y x"y x"y
		'{"a": 1, "a": 2}'::json ->> 'a' => 2 2 2 2
		'{"a": {"b": [5, 6.50]}}'::jsonb -> 'a' -> 'b' ->> 1 => 6.50 6.50 6.50 6.50
		('{"a": 7}'::jsonb ->> 'a')::int + i => 14 0 7 -
		'{"a": "x"}'::jsonb ->> 'a' = 'x' AND i > 0 => t f f -
		'{"a": null}'::jsonb ->> 'a' IS NULL => t t t t
		'{"a": null}'::jsonb -> 'a' IS NULL => f f f f
		'{"a": 1}'::jsonb ->> 'b' IS NULL => t t t t
		'{"0": 1, "": 2}'::jsonb ->> 0 IS NULL => t t t t
		'["a"]'::jsonb ->> 'a' IS NULL => t t t t
		i::text::jsonb ->> 'a' => - - - -`)
}
