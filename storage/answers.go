package storage

// PutAnswer stores the answer to a request, among those of a period of time.
func (w *Write) PutAnswer(period uint32, request, answer []byte) {
	w.set(append(ownerKey(answerPrefix, period), request...), answer)
}

// DropAnswers deletes the answers of the periods before one.
func (w *Write) DropAnswers(before uint32) { w.deleteSpan(answersBefore(before)) }

func answersBefore(period uint32) span {
	return span{ownerKey(answerPrefix, 0), ownerKey(answerPrefix, period)}
}

// Answer returns what PutAnswer stored, or nil.
func (s *Snapshot) Answer(period uint32, request []byte) ([]byte, error) {
	answer, _, err := s.get(nil, append(ownerKey(answerPrefix, period), request...))
	return answer, err
}

// HasAnswers reports whether DropAnswers would delete any.
func (s *Snapshot) HasAnswers(before uint32) (bool, error) {
	it, err := s.iterate(answersBefore(before))
	if err != nil {
		return false, err
	}
	defer it.Close()
	found := it.First()
	return found, readError(it.Error())
}
