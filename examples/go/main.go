// Speaks a sentence into hello.wav, then transcribes that file. Both calls stream.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"google.golang.org/grpc"

	pb "antiphon/v1"
)

func main() {
	server, text := "127.0.0.1:50051", "Hello from Go."
	if value := os.Getenv("ANTIPHON_SERVER"); value != "" {
		server = value
	}
	if len(os.Args) > 1 {
		text = os.Args[1]
	}
	// Every gRPC 1.x has these two. From 1.63, prefer NewClient with insecure.NewCredentials.
	conn, err := grpc.Dial(server, grpc.WithInsecure())
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	if err := speak(context.Background(), conn, text, "hello.wav"); err != nil {
		log.Fatal(err)
	}
	if err := transcribe(context.Background(), conn, "hello.wav"); err != nil {
		log.Fatal(err)
	}
}

func speak(ctx context.Context, conn *grpc.ClientConn, text, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewSynthesisServiceClient(conn).StreamSynthesize(ctx)
	if err != nil {
		return err
	}

	// When a Send fails, Recv returns the reason.
	go func() {
		defer stream.CloseSend()
		format := &pb.AudioFormat{Encoding: pb.AudioEncoding_AUDIO_ENCODING_WAV}
		config := &pb.StreamSynthesizeRequest_Config{Config: &pb.SynthesisConfig{Format: format}}
		if stream.Send(&pb.StreamSynthesizeRequest{Event: config}) != nil {
			return
		}
		// Any fragments will do, such as a language model's tokens. These are words.
		for _, word := range strings.SplitAfter(text, " ") {
			fragment := &pb.StreamSynthesizeRequest_Text{Text: &pb.Text{Text: word}}
			if stream.Send(&pb.StreamSynthesizeRequest{Event: fragment}) != nil {
				return
			}
		}
	}()

	for {
		event, err := stream.Recv()
		if err == io.EOF {
			return file.Close()
		} else if err != nil {
			return err
		}
		if _, err := file.Write(event.GetAudio().GetData()); err != nil {
			return err
		}
	}
}

func transcribe(ctx context.Context, conn *grpc.ClientConn, path string) error {
	recording, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewRecognitionServiceClient(conn).StreamRecognize(ctx)
	if err != nil {
		return err
	}

	go func() {
		defer stream.CloseSend()
		// The format is read from the file's header.
		config := &pb.StreamRecognizeRequest_Config{Config: &pb.RecognitionConfig{InterimResults: true}}
		if stream.Send(&pb.StreamRecognizeRequest{Event: config}) != nil {
			return
		}
		for rest := bytes.NewBuffer(recording); rest.Len() > 0; {
			audio := &pb.StreamRecognizeRequest_Audio{Audio: &pb.RecognitionAudio{Data: rest.Next(8192)}}
			if stream.Send(&pb.StreamRecognizeRequest{Event: audio}) != nil {
				return
			}
		}
	}()

	for {
		event, err := stream.Recv()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		switch transcript := event.GetTranscript(); {
		case transcript.GetText() == "":
		case transcript.IsFinal:
			fmt.Println(transcript.Text)
		default:
			fmt.Fprintln(os.Stderr, "...", transcript.Text)
		}
	}
}
