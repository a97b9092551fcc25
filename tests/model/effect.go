package model

// An Effect is a rule of the contract that made a difference. A test counts them, to
// know that its scripts reach every rule.
type Effect string

// Effects lists every Effect.
var Effects []Effect

func effect(text string) Effect {
	Effects = append(Effects, Effect(text))
	return Effect(text)
}

var (
	filtered        = effect("WHERE left a row out")
	editForgot      = effect("an edit made WHERE forget a key")
	editFired       = effect("an edit fired an alert")
	editResolved    = effect("an edit resolved an alert")
	editVoided      = effect("an edit to NULL ended an alert")
	editOnWindow    = effect("an edit changed a window metric's state")
	editUnwatched   = effect("an edit ended a silence")
	lookedUpDelay   = effect("a looked-up duration delayed an alert")
	lookedUpSilence = effect("a looked-up duration made a silence")
	carriedValue    = effect("an alert carried a value")
	clearWaited     = effect("CLEAR AFTER kept an alert firing")
	clearBroken     = effect("a run of CLEAR AFTER was broken")
	clearEnded      = effect("CLEAR AFTER ended")
	heldByTimer     = effect("a held result fell due by timer")
	heldByRow       = effect("a held result fell due by the next row")
	heldCleared     = effect("a held result ended CLEAR AFTER")
	heldCooled      = effect("a held result ended COOLDOWN")
	holdRanOut      = effect("hold ran out")
	redated         = effect("a row was dated as its metric's last one")
	valueLasted     = effect("a window without rows had a lasting value")
	valueExpired    = effect("hold cut a lasting value short")
	counterRestart  = effect("a counter restarted")
	counterWrapped  = effect("a counter wrapped")
	unevenWindow    = effect("a window spanned a change of the clocks")
	monthWindow     = effect("a window of months closed")
	backlogAlert    = effect("a backlog wrote an alert")
	backlogRestart  = effect("an older row started a new backlog")
	backlogTimedOut = effect("a backlog ended after a minute")
	behind          = effect("max_behind made a row late")
	putRight        = effect("two rows put a key's clock right")
	forgiven        = effect("five minutes of late rows reset a key")
	alertMoved      = effect("a replacement moved an alert to another output")
	replaceForgot   = effect("a replacement made WHERE forget a key")
	refilledRows    = effect("a replacement filled calls from other rows")
	refilledLimits  = effect("a replacement filled calls with other looked-up values")
	scanWhole       = effect("a scan had every tag")
	scanOvertaken   = effect("a later scan ended a scan")
	scanSettled     = effect("settle ended a scan")
	scanRepeated    = effect("a tag came for a written scan")
	scanTolerated   = effect("tolerance kept a row in its scan")
	tagAged         = effect("max_age hid a value")
)

// The effects that only a backtest has.
var (
	HeldAtEnd = effect("a held result fell due at a backtest's end")
	WarmedUp  = effect("a backtest held back a row of its warm-up")
)

var aggregateEffects = map[string]Effect{
	"twa": effect("twa had a value"), "integral": effect("integral had a value"), "time_in": effect("time_in had a value"),
	"increase": effect("increase had a value"), "rate": effect("rate had a value"),
}

// A Fault is a mistake put in on purpose, to show that a comparison would find it.
type Fault string

// The faults.
const (
	WindowBound    Fault = "a window starts one unit late"
	DroppedPane    Fault = "a window of several panes loses its oldest"
	PopulationStd  Fault = "std divides by n"
	PresentLimits  Fault = "a call reads the present value of a looked-up column"
	EndlessHold    Fault = "a held result never runs out"
	UnbrokenClear  Fault = "a true result does not break a run of CLEAR AFTER"
	EndlessBacklog Fault = "a backlog does not end after a minute"
	AgelessTags    Fault = "max_age hides nothing"
)

func (e *Engine) note(effect Effect) { e.Effects[effect]++ }

func (e *Engine) noteIf(took bool, effect Effect) {
	if took {
		e.note(effect)
	}
}

// doubt makes the engine Unsure.
func (e *Engine) doubt(why string) {
	if !e.Unsure {
		e.Unsure, e.Doubt = true, why
	}
}
