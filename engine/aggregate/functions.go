package aggregate

import (
	"slices"
	"strings"

	"tocsin/storage/sqlerr"
)

var functions = []*Function{
	aggregate("sum(x)", sumOf),
	aggregate("prod(x)", productOf),
	aggregate("sum2(x)", sumOfSquares),
	aggregate("rms(x)", rootMeanSquare),
	aggregate("avg(x)", meanOf),
	aggregate("mean(x)", meanOf),
	aggregate("min(x)", minimum),
	aggregate("max(x)", maximum),
	orOfRows(aggregate("count(x)", countOf)),
	aggregate("size(x)", sizeOf),
	aggregate("first(x)", firstRow),
	aggregate("last(x)", lastRow),
	aggregate("firstNot(x, [k])", endValue(false)),
	aggregate("lastNot(x, [k])", endValue(true)),
	aggregate("var(x)", sampleVariance),
	aggregate("variance(x)", sampleVariance),
	aggregate("var_samp(x)", sampleVariance),
	aggregate("std(x)", sampleDeviation),
	aggregate("stddev(x)", sampleDeviation),
	aggregate("stddev_samp(x)", sampleDeviation),
	aggregate("varp(x)", populationVariance),
	aggregate("var_pop(x)", populationVariance),
	aggregate("stdp(x)", populationDeviation),
	aggregate("stddev_pop(x)", populationDeviation),
	aggregate("percentile(x, p, [how='linear'])", percentile),
	aggregate("quantile(x, q, [how='linear'])", quantile),
	aggregate("med(x)", median),
	aggregate("median(x)", median),
	aggregate("mode(x)", modeOf),
	aggregate("nunique(x, [ignoreNull=false])", distinctCount),
	aggregate("mad(x, [useMedian=false])", absoluteDeviation),
	aggregate("skew(x, [biased=true])", shapeOf(shape.skew)),
	aggregate("kurtosis(x, [biased=true])", shapeOf(shape.kurtosis)),
	aggregate("covar(x, y)", covariance),
	aggregate("corr(x, y)", correlation),
	aggregate("beta(y, x)", slope),
	aggregate("wsum(x, w)", weightedSum),
	aggregate("wavg(x, w)", weightedMean),
	aggregate("atImax(k, v)", atExtreme(true)),
	aggregate("atImin(k, v)", atExtreme(false)),
	aggregate("all(x)", truthOf(true)),
	aggregate("any(x)", truthOf(false)),

	sequence("prev(x)", lagged),
	sequence("move(x, n)", lagged),
	sequence("lag(x, [n=1])", lagged),
	sequence("deltas(x, [n=1])", deltas),
	sequence("ratios(x)", relative(appendRatio)),
	sequence("percentChange(x, [n=1])", relative(appendGrowth)),
	sequence("ffill(x, [limit])", forwardFill),
	sequence("cumsum(x)", cumulative(sumOf)),
	sequence("cumprod(x)", cumulative(productOf)),
	sequence("cumavg(x)", cumulative(meanOf)),
	sequence("cummax(x)", cumulative(maximum)),
	sequence("cummin(x)", cumulative(minimum)),
	sequence("cumcount(x)", cumulative(countOf)),
	sequence("cumstd(x)", cumulative(sampleDeviation)),
	sequence("cumvar(x)", cumulative(sampleVariance)),
	sequence("cumPositiveStreak(x)", positiveStreak),

	sequence("msum(x, w, [minPeriods])", overRows(sumOf)),
	sequence("mavg(x, w, [minPeriods])", overRows(meanOf)),
	sequence("mmax(x, w, [minPeriods])", overRows(maximum)),
	sequence("mmin(x, w, [minPeriods])", overRows(minimum)),
	sequence("mstd(x, w, [minPeriods])", overRows(sampleDeviation)),
	sequence("mstdp(x, w, [minPeriods])", overRows(populationDeviation)),
	sequence("mvar(x, w, [minPeriods])", overRows(sampleVariance)),
	sequence("mvarp(x, w, [minPeriods])", overRows(populationVariance)),
	sequence("mmed(x, w, [minPeriods])", overRows(median)),
	sequence("mfirst(x, w, [minPeriods])", overRows(firstRow)),
	sequence("mlast(x, w, [minPeriods])", overRows(lastRow)),
	sequence("mcount(x, w, [minPeriods=1])", movingCount),
	sequence("mpercentile(x, p, w, [how='linear'], [minPeriods])", overRows(percentile)),
	sequence("mcorr(x, y, w, [minPeriods])", overRows(correlation)),
	sequence("mcovar(x, y, w, [minPeriods])", overRows(covariance)),
	sequence("mwavg(x, y, w, [minPeriods])", overRows(weightedMean)),
	sequence("mwsum(x, y, w, [minPeriods])", overRows(weightedSum)),
	sequence("mbeta(y, x, w, [minPeriods])", overRows(slope)),

	sequence("tmsum(t, x, w)", overTime(sumOf)),
	sequence("tmavg(t, x, w)", overTime(meanOf)),
	sequence("tmmax(t, x, w)", overTime(widened(maximum))),
	sequence("tmmin(t, x, w)", overTime(widened(minimum))),
	sequence("tmcount(t, x, w)", overTime(countOf)),
	sequence("tmstd(t, x, w)", overTime(sampleDeviation)),
	sequence("tmvar(t, x, w)", overTime(sampleVariance)),
	sequence("tmmed(t, x, w)", overTime(median)),
	sequence("tmfirst(t, x, w)", overTime(firstRow)),
	sequence("tmlast(t, x, w)", overTime(lastRow)),
	sequence("tmpercentile(t, x, p, w, [how='linear'])", overTime(percentile)),
	sequence("tmove(t, x, w)", laggedInTime),

	sequence("ema(x, w, [warmup=false])", exponentialAverage),
	sequence("ewmMean(x, "+decayParameters+")", decayedMean),
	sequence("ewmVar(x, "+decayParameters+", [bias=false])", decayedSpread(false)),
	sequence("ewmStd(x, "+decayParameters+", [bias=false])", decayedSpread(true)),
}

const decayParameters = "[com], [span], [halfLife], [alpha], [minPeriods=0], [adjust=true], [ignoreNA=false]"

// Functions lists every aggregate and sequence function, in the order of the reference.
func Functions() []*Function { return slices.Clone(functions) }

// Lookup finds a function by its name in any letter case, or returns nil.
func Lookup(name string) *Function {
	for _, f := range functions {
		if strings.EqualFold(f.Name, name) {
			return f
		}
	}
	return nil
}

func aggregate(signature string, bind binder) *Function {
	return define(signature, false, func(a *arguments) *Call { return bind(a, 0).aggregate() })
}

func sequence(signature string, bind func(*arguments) *Call) *Function {
	return define(signature, true, bind)
}

// orOfRows lets count take no arguments, which is how count(*) comes.
func orOfRows(f *Function) *Function {
	check := f.Check
	f.Check = func(args []Argument) (*Call, error) {
		if len(args) == 0 {
			return bound{kernel: counts(), result: integer, inUnit: noUnit}.aggregate(), nil
		}
		return check(args)
	}
	return f
}

func define(signature string, isSequence bool, bind func(*arguments) *Call) *Function {
	name, _, _ := strings.Cut(signature, "(")
	names, required := parameters(signature)
	f := &Function{Name: name, Signature: signature, IsSequence: isSequence}
	f.Check = func(args []Argument) (*Call, error) {
		if len(args) < required || len(args) > len(names) {
			fault := sqlerr.New(sqlerr.UndefinedFunction, "too few arguments for %s", name)
			if len(args) > len(names) {
				fault = sqlerr.New(sqlerr.UndefinedFunction, "too many arguments for %s", name)
			}
			if len(args) > 0 {
				fault = fault.At(args[min(len(args)-1, len(names))].Position)
			}
			return nil, fault.WithHint("Call it as %s.", signature)
		}
		a := &arguments{function: f, names: names, given: args}
		call := bind(a)
		if a.fault != nil {
			return nil, a.fault
		}
		return call, nil
	}
	return f
}
