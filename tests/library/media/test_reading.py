import io
from types import SimpleNamespace

import av
import numpy as np
import pytest

from speechread.errors import SpeechreadError
from speechread.media.clip import WHOLE_CLIP, Clip, Excerpt
from speechread.media.noise import coloured_noise, mix
from speechread.media.pictures import read_pictures
from speechread.media.sound import load_sound, read_sound
from tests.support.media import corrupted, ffmpeg, remuxed, wav


def first_picture(path):
    with path.open("rb") as file, Clip(file, "clip") as clip:
        _, picture = next(read_pictures(clip))
        return picture.size, picture.patch(10 + 20j, 4, 32, 32).astype(float)


@pytest.mark.parametrize(
    ("turn", "flag", "mirrored"),
    [("transpose=1", 90, False), ("transpose=2", 270, False), ("hflip,vflip", 180, False), ("hflip", 0, True), ("vflip", 180, True), ("hflip,transpose=1", 90, True), ("hflip,transpose=2", 270, True)],
)  # fmt: skip
def test_rotation_mirroring_and_pixel_aspect_are_undone(tmp_path, clip, turn, flag, mirrored):
    stored = ffmpeg("-i", clip.path, "-vf", f"{turn},scale=iw/2:ih,setsar=2", "-an", tmp_path / "stored.mp4")
    with av.open(str(stored)) as source, av.open(str(tmp_path / "flagged.mp4"), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(flag, hflip=mirrored)
        for packet in source.demux():
            if packet.dts is not None:
                packet.stream = stream
                target.mux(packet)

    size, patch = first_picture(tmp_path / "flagged.mp4")

    assert size == pytest.approx(224 + 224j)
    assert np.abs(patch - first_picture(clip.path)[1]).mean() < 5


def test_sound_keeps_its_place_on_the_clock(tmp_path, clip):
    late = ffmpeg(
        "-i", clip.path, "-af", "aselect='between(t,0.3,0.9)+gt(t,1.3)'", "-c:a", "pcm_f32le", tmp_path / "gaps.mkv"
    )
    original, placed = load_sound(clip.path), load_sound(late)
    assert not placed[:4000].any() and not placed[16_500:20_000].any()
    for part in (slice(6000, 14_000), slice(22_000, 30_000)):
        np.testing.assert_allclose(placed[part], original[part], atol=1e-4)


def test_tags_in_an_old_encoding_do_no_harm(tmp_path, clip):
    tagged = ffmpeg("-i", clip.path, "-vn", "-metadata", "title=cafX", tmp_path / "tagged.wav")
    tagged.write_bytes(tagged.read_bytes().replace(b"cafX", b"caf\xe9", 1))
    np.testing.assert_allclose(load_sound(tagged)[:16000], load_sound(clip.path)[:16000], atol=1e-4)


def test_an_excerpt_starts_at_zero(tmp_path):
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, 80_000)
    (tmp_path / "a.wav").write_bytes(wav(samples))
    np.testing.assert_allclose(load_sound(tmp_path / "a.wav", Excerpt(2.5, 3.25)), samples[40_000:52_000], atol=1e-4)
    (tmp_path / "a.wav").write_bytes(wav(samples, 22_050))
    assert len(load_sound(tmp_path / "a.wav", Excerpt(1.5, 2.25))) == 12_000


@pytest.mark.parametrize("format", ["mpegts", "matroska", "mp4"])
@pytest.mark.parametrize("start", [1.5, 4.0, 6.5])
def test_an_excerpt_of_recordings_joined_end_to_end_is_that_part_of_the_whole(tmp_path, clip, format, start):
    (path := tmp_path / "joined").write_bytes(remuxed(clip.path, format) * 4)

    def pictures(excerpt):
        with path.open("rb") as file, Clip(file, "joined", excerpt) as media:
            return {round(excerpt.start + at, 3): picture.luma.sum() for at, picture in read_pictures(media)}

    with clip.path.open("rb") as file, Clip(file, "one") as media:
        pictures_of_one = list(read_pictures(media))
    whole, first = pictures(Excerpt()), round(16000 * start)
    assert len(whole) == 4 * len(pictures_of_one)
    assert pictures(Excerpt(start, start + 1)) == {at: light for at, light in whole.items() if start <= at < start + 1}
    part = load_sound(path, Excerpt(start, start + 1))
    assert np.std(part) == pytest.approx(np.std(load_sound(path)[first : first + 16000]), rel=0.1)


def test_an_mp4_whose_pixel_aspect_is_only_in_its_pictures(tmp_path, clip):
    stored = ffmpeg("-i", clip.path, "-vf", "scale=iw/2:ih,setsar=2", "-an", tmp_path / "narrow.mp4")
    content = bytearray(stored.read_bytes().replace(b"pasp", b"free"))
    width = content.index(b"tkhd") + 80
    content[width : width + 2] = (112).to_bytes(2)
    stored.write_bytes(content)
    assert first_picture(stored)[0] == pytest.approx(224 + 224j)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile clip.mp4\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nclip.mp4\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_cannot_reach_another_file(clip, monkeypatch, playlist):
    monkeypatch.chdir(clip.path.parent)
    with pytest.raises(SpeechreadError, match="not a video or sound file"):
        Clip(io.BytesIO(playlist.encode()), "list.m3u8")


def test_limits_are_checked_from_the_header(tmp_path):
    def still(size, name, *options):
        return ffmpeg(
            "-f", "lavfi", "-i", f"color=s={size}", "-frames:v", 2, *options, "-c:v", "mjpeg", tmp_path / name
        ).open("rb")

    with still("3840x2160", "4k.mkv") as file, Clip(file, "4k") as clip:
        assert next(read_pictures(clip))[1].size == 3840 + 2160j
    with still("8192x8192", "huge.mkv") as file, pytest.raises(SpeechreadError, match="megapixels"):
        next(read_pictures(Clip(file, "huge")))
    with still("64x64:r=1/9000", "long.mkv") as file, pytest.raises(SpeechreadError, match="hours"):
        Clip(file, "long")


@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts", "as saved"])
def test_damaged_files_give_a_transcript_or_a_named_error(recognizer, clip, format):
    content = clip.content if format == "as saved" else remuxed(clip.path, format)
    outcomes = set()
    for seed in range(40):
        try:
            outcomes.add(recognizer.transcribe(corrupted(content, seed)).text)
        except SpeechreadError as error:
            outcomes.add(error.code)
    assert clip.text in outcomes and len(outcomes) > 1


def test_noise_is_mixed_at_the_ratio_of_mean_powers():
    speech = np.sin(np.arange(16000) / 9) * (np.arange(16000) > 8000)
    added = mix(speech, coloured_noise(16000, 1, np.random.default_rng(0)), 6) - speech
    assert 10 * np.log10(np.mean(speech**2) / np.mean(added**2)) == pytest.approx(6, abs=0.01)


def tone(seconds, hertz=440, rate=16000):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def sound_of(tmp_path, content, excerpt=WHOLE_CLIP):
    """The samples, and the warnings."""
    (tmp_path / "sound").write_bytes(content)
    with (tmp_path / "sound").open("rb") as file, Clip(file, "sound", excerpt) as clip:
        return np.concatenate(list(read_sound(clip))), clip.warnings


@pytest.mark.parametrize("layout", ["stereo|c0=c0|c1=-1*c0", "5.1|c3=c0", "7.1|c6=c0|c7=-0.7*c0", "quad|c0=c0|c1=-1*c0|c2=c0|c3=-1*c0"])  # fmt: skip
def test_speech_in_any_channel_and_polarity_is_not_called_silent(tmp_path, clip, layout):
    original = load_sound(clip.path)
    mixed = load_sound(ffmpeg("-i", clip.path, "-vn", "-af", f"pan={layout}", tmp_path / "a.wav"))[: len(original)]
    assert np.corrcoef(original, mixed)[0, 1] > 0.999 and mixed.std() > 0.35 * original.std()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_silent_first_sound_track_gives_way_to_one_with_sound(tmp_path, recognizer, clip, name):
    tracks = "-map", "0:v", "-map", "0:a", "-map", "0:a", "-c:v", "copy", "-filter:a:0", "volume=0"
    transcript = recognizer.transcribe(ffmpeg("-i", clip.path, *tracks, tmp_path / name))
    assert (transcript.text, transcript.modalities, transcript.warnings) == (clip.text, ["audio", "visual"], [])


@pytest.mark.parametrize("codec", ["pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_f64le"])
def test_every_sample_format_has_the_same_scale(tmp_path, codec):
    (tmp_path / "a.wav").write_bytes(wav(tone(0.3)))
    np.testing.assert_allclose(
        load_sound(ffmpeg("-i", tmp_path / "a.wav", "-c:a", codec, tmp_path / "b.wav")), tone(0.3), atol=0.01
    )


@pytest.mark.parametrize("stated", [0, 2000, 16001])
def test_a_wav_header_that_is_too_short_loses_no_sound(tmp_path, stated):
    content = bytearray(wav(tone(2)))
    content[4:8], content[40:44] = (stated + 36).to_bytes(4, "little"), stated.to_bytes(4, "little")
    samples, warnings = sound_of(tmp_path, content)
    np.testing.assert_allclose(samples, tone(2), atol=1e-4)
    assert warnings == []


def test_joined_wav_files_are_all_heard_and_their_tags_are_not(tmp_path):
    tags = b"LIST" + (4001).to_bytes(4, "little") + b"x" * 4001 + b"\0"
    content = wav(tone(3)) + tags + wav(tone(2, 300, 44100), 44100) + tags
    whole, warnings = sound_of(tmp_path, content)
    assert (len(whole), warnings) == (80000, [])
    np.testing.assert_allclose(whole[48100:-100], tone(2, 300)[100:-100], atol=1e-3)
    for start, end in ((2.5, 3.5), (4.5, 5)):
        part, _ = sound_of(tmp_path, content, Excerpt(start, end))
        np.testing.assert_allclose(
            part[200:-200], whole[round(16000 * start) : round(16000 * end)][200:-200], atol=0.02
        )


@pytest.mark.parametrize("suffix", ["aac", "mp3", "ts"])
@pytest.mark.parametrize("rates", [(44100, 22050), (16000, 48000)])
def test_a_change_of_sample_rate_neither_squeezes_time_nor_warns(tmp_path, suffix, rates):
    (tmp_path / "a.wav").write_bytes(wav(tone(3)))
    content = b"".join(
        ffmpeg("-i", tmp_path / "a.wav", "-ar", rate, tmp_path / f"b.{suffix}").read_bytes() for rate in rates
    )
    samples, warnings = sound_of(tmp_path, content)
    assert (len(samples) / 16000, warnings) == (pytest.approx(6.1, abs=0.15), [])
    assert np.abs(np.fft.rfft(samples[-24000:-8000])).argmax() == 440


def test_an_mp3_that_is_really_cut_off_still_says_so(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav(tone(6)))
    content = ffmpeg("-i", tmp_path / "a.wav", tmp_path / "a.mp3").read_bytes()
    assert any("cut off" in warning for warning in sound_of(tmp_path, content[: len(content) // 2])[1])


def test_ten_bit_pictures_are_read_as_eight_bit_ones(tmp_path, clip):
    deep = ffmpeg("-i", clip.path, "-frames:v", 1, "-pix_fmt", "yuv420p10le", "-c:v", "ffv1", tmp_path / "deep.mkv")
    assert np.abs(first_picture(deep)[1] - first_picture(clip.path)[1]).max() <= 1


def test_large_pictures_are_the_same_from_several_threads_as_from_a_stream(tmp_path, clip, monkeypatch):
    monkeypatch.setattr("speechread.media.clip.core_count", lambda: 4)
    large = ffmpeg("-i", clip.path, "-t", 0.6, "-an", "-s", "1920x1080", "-preset", "superfast", tmp_path / "large.mkv")

    def read(content, live=False):
        file = io.BytesIO(content)
        with Clip(SimpleNamespace(read=file.read, seekable=bool) if live else file, "clip") as media:
            sums = [(seconds, int(picture.luma.sum())) for seconds, picture in read_pictures(media)]
            return sums, media.track("video").cctx.thread_count

    content = large.read_bytes()
    (shared, threads), (alone, one) = read(content), read(content, live=True)
    assert (threads, one, len(alone)) == (4, 1, 15) and shared == alone
    whole = ffmpeg("-i", large, "-c", "copy", "-movflags", "faststart", tmp_path / "large.mp4").read_bytes()
    cut_off = read(whole[:-200])[0]
    assert len(cut_off) == 14 and cut_off[:10] == alone[:10]


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mpg", "mp2"), ("a.mkv", "mp2"), ("a.ts", "mp2"), ("a.mov", "mp2"), ("a.mpg", "mp3")]
)
def test_mpeg_sound_is_what_ffmpeg_itself_decodes(tmp_path, clip, name, codec):
    saved = ffmpeg("-i", clip.path, "-vn", "-c:a", codec, "-ar", 44100, "-ac", 2, tmp_path / name)
    ours, theirs = load_sound(saved), load_sound(ffmpeg("-i", saved, tmp_path / "decoded.wav"))
    assert abs(len(ours) - len(theirs)) < 20
    np.testing.assert_allclose(ours[:20000], theirs[:20000], atol=1e-3)
