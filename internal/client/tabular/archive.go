package tabular

import (
	"archive/zip"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// archive is a workbook's zip file. excelize drops the errors of checksums and
// of XML, and reads on with what it has, so all that it will read is checked first.
type archive struct {
	// parts are by their paths in lower case.
	parts map[string]*zip.File
	// strings counts the shared strings.
	strings int
	// uncalculated means that the writer left the formulas to whoever opens the file.
	uncalculated bool
}

// relation is a link from one part to another.
type relation struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:",attr"`
	Target string `xml:",attr"`
}

// checkWorkbook returns the cells that have no result, by the name of their sheet.
func checkWorkbook(in *input) (map[string][]lostCell, error) {
	packed, err := zip.NewReader(in.file, in.size)
	if err != nil {
		return nil, fmt.Errorf("is not a readable xlsx file, and may be cut short: %w", err)
	}
	a := &archive{parts: map[string]*zip.File{}}
	for _, part := range packed.File {
		a.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	if a.parts["_rels/.rels"] == nil {
		return nil, errors.New("is not a readable xlsx file; unpack a zip archive first")
	}
	lost, err := a.check()
	if err != nil {
		return nil, fmt.Errorf("is damaged; copy or export it again: %w", err)
	}
	return lost, nil
}

func (a *archive) check() (map[string][]lostCell, error) {
	for name := range a.parts {
		if err := a.read(name, func(r io.Reader) error { _, err := io.Copy(io.Discard, r); return err }); err != nil {
			return nil, err
		}
	}
	root, err := a.relations("")
	if err != nil {
		return nil, err
	}
	for _, link := range root {
		if link.Type == "officeDocument" {
			return a.checkBook(link.Target)
		}
	}
	return nil, errors.New("it names no workbook")
}

func (a *archive) checkBook(part string) (map[string][]lostCell, error) {
	var book struct {
		Sheets []struct {
			Name string `xml:"name,attr"`
			ID   string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
		Calculation struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
	}
	links, err := a.relations(part)
	if err = cmp.Or(err, a.decode(part, &book)); err != nil {
		return nil, err
	}
	a.uncalculated = book.Calculation.OnLoad
	for _, link := range links {
		if link.Type == "sharedStrings" || link.Type == "styles" {
			var table struct {
				Strings []struct{} `xml:"si"`
			}
			if err := a.decode(link.Target, &table); err != nil {
				return nil, err
			}
			a.strings += len(table.Strings)
		}
	}
	lost := map[string][]lostCell{}
	for _, sheet := range book.Sheets {
		link, linked := links[sheet.ID]
		if !linked {
			continue // Old macro modules are listed as sheets with no part.
		}
		err := a.read(link.Target, func(r io.Reader) (err error) {
			lost[sheet.Name], err = a.checkSheet(newXMLDecoder(r))
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return lost, nil
}

// relations returns a part's links by id, each with the last word of its type
// and the whole path of its target.
func (a *archive) relations(part string) (map[string]relation, error) {
	var list struct {
		Links []relation `xml:"Relationship"`
	}
	folder, name := path.Split(part)
	err := a.decode(folder+"_rels/"+name+".rels", &list)
	links := map[string]relation{}
	for _, link := range list.Links {
		target, absolute := strings.CutPrefix(strings.ReplaceAll(link.Target, `\`, "/"), "/")
		if !absolute {
			target = path.Join(folder, target)
		}
		links[link.ID] = relation{link.ID, path.Base(link.Type), target}
	}
	return links, err
}

func (a *archive) decode(name string, into any) error {
	return a.read(name, func(r io.Reader) error { return newXMLDecoder(r).Decode(into) })
}

func (a *archive) read(name string, use func(io.Reader) error) error {
	part := a.parts[strings.ToLower(name)]
	if part == nil {
		return fmt.Errorf("%s is missing", name)
	}
	r, err := part.Open()
	if err == nil {
		defer r.Close()
		err = use(r)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", part.Name, err)
	}
	return nil
}

func newXMLDecoder(r io.Reader) *xml.Decoder {
	decoder := xml.NewDecoder(r)
	decoder.CharsetReader = func(name string, r io.Reader) (io.Reader, error) {
		named, err := encodingNamed(name)
		if err != nil {
			return nil, err
		}
		return named.NewDecoder().Reader(r), nil
	}
	return decoder
}
