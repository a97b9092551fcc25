package web

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/http"

	"tocsin/engine/idempotency"
	"tocsin/engine/jobs"
	"tocsin/engine/txn"
	"tocsin/storage/sqlerr"
)

// write stores a body in one transaction, once for each Idempotency-Key. encoding is that of a
// body which names none. store returns what to answer if the commit succeeds.
func (s *Server) write(r *request, encoding string, store func(tx *txn.Txn, content []byte) (answer, error)) error {
	content, err := s.bodies.Read(r.w, r.Request, encoding)
	if err != nil {
		return err
	}
	defer content.Release()
	session, err := s.front.Open(r.user, nil, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	return s.once(r, content.Bytes, func(key *claim) (a answer, err error) {
		err = session.Write(r.Context(), func(tx *txn.Txn) (err error) {
			if a, err = store(tx, content.Bytes); err == nil && key != nil {
				key.save(tx, a)
			}
			return err
		})
		if sqlerr.Is(err, sqlerr.ProgramLimitExceeded) {
			err = withStatus(http.StatusRequestEntityTooLarge, err) // on which Telegraf sends it again in halves
		}
		return a, err
	})
}

const keyHeader = "Idempotency-Key"

// claim is a request's hold on its Idempotency-Key.
type claim struct {
	*idempotency.Claim
	// checksum is that of the request's body.
	checksum uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A stored answer is the checksum, the status and then the body.
const statusAt, bodyAt = 4, 6

func (c *claim) save(tx *txn.Txn, a answer) {
	head := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, c.checksum), uint16(a.status))
	c.Save(tx, append(head, a.body...))
}

// once sends the answer that the request's key has had, or else that of run. key is nil if there is none.
// A key belongs to one user and one path.
func (s *Server) once(r *request, content []byte, run func(key *claim) (answer, error)) error {
	a, err := s.answerOnce(r, content, run)
	if err == nil {
		a.send(r.w)
	}
	return err
}

func (s *Server) answerOnce(r *request, content []byte, run func(*claim) (answer, error)) (answer, error) {
	name := r.Header.Get(keyHeader)
	if name == "" {
		return run(nil)
	}
	claimed, err := s.db.Idempotency.Claim(r.Context(), fmt.Sprintf("%q %q %s", r.user, r.URL.Path, name))
	if err != nil {
		return answer{}, err
	}
	defer claimed.Release()
	key, earlier := &claim{claimed, crc32.Checksum(content, castagnoli)}, claimed.Earlier
	switch {
	case earlier == nil:
		return run(key)
	case binary.BigEndian.Uint32(earlier) != key.checksum:
		return answer{}, withStatus(http.StatusUnprocessableEntity, sqlerr.New(sqlerr.UniqueViolation, "this %s has been used for another body", keyHeader).
			WithHint("Nothing was stored. Give each write a key of its own, and repeat a write unchanged."))
	}
	r.w.Header().Set("Idempotent-Replayed", "true")
	return answer{int(binary.BigEndian.Uint16(earlier[statusAt:])), earlier[bodyAt:]}, nil
}

// decoding runs work that makes rows, when it is the request's turn. work must not wait for
// a flow, or one long commit would hold up the writers of all the others.
func (s *Server) decoding(ctx context.Context, work func() error) error {
	if !s.decoders.TryAcquire(1) {
		waiting, cancel := context.WithTimeout(ctx, s.options.Patience)
		defer cancel()
		if s.decoders.Acquire(waiting, 1) != nil {
			return sqlerr.New(sqlerr.InsufficientResources, "the server gets more writes than it can take").WithHint("Send it again in a moment.")
		}
	}
	defer s.decoders.Release(1)
	return work()
}

const (
	// Of the bad parts of one body, this many go to tocsin.rejected.
	maxSampled = 10
	// A body with more bad parts is refused whole.
	maxRejected = 100_000
)

// rejections gathers the parts of a body that are passed over, in the protocols that store the rest.
type rejections struct {
	count   int
	sampled []rejection
}

type rejection struct {
	payload []byte
	reason  string
}

// add keeps payload, and calls reason only if it is needed.
func (j *rejections) add(payload []byte, reason func() string) error {
	j.count++
	if j.count <= maxSampled {
		j.sampled = append(j.sampled, rejection{payload, reason()})
	} else if j.count > maxRejected {
		return sqlerr.New(sqlerr.DataException, "unable to parse more than %d parts of the body, so none was stored: %s", maxRejected, j.sampled[0].reason).
			WithHint("Check the format of the body.")
	}
	return nil
}

// conclude has tx record the rejections, since an agent may show them to nobody, and returns the answer.
func (s *Server) conclude(r *request, tx *txn.Txn, j *rejections, source string) (answer, error) {
	if j.count == 0 {
		return stored, nil
	}
	for _, sample := range j.sampled {
		if err := jobs.Reject(tx, s.db.Now(), source, sample.payload, sample.reason); err != nil {
			return answer{}, err
		}
	}
	// Telegraf knows by the first words that it must not send the body again.
	e := sqlerr.New(sqlerr.DataException, "partial write: %s dropped=%d", j.sampled[0].reason, j.count).
		WithHint("The rest was stored. See tocsin.rejected.")
	return jsonAnswer(http.StatusBadRequest, r.dialect.refusal(http.StatusBadRequest, e)), nil
}
