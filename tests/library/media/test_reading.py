import io

import av
import numpy as np
import pytest

from speechread.errors import SpeechreadError
from speechread.media.clip import Clip, Excerpt
from speechread.media.noise import coloured_noise, mix
from speechread.media.pictures import read_pictures
from speechread.media.sound import load_sound
from tests.support.media import corrupted, ffmpeg, remuxed, wav


def first_picture(path):
    with path.open("rb") as file, Clip(file, "clip") as clip:
        _, picture = next(read_pictures(clip))
        return picture.size, picture.patch(10 + 20j, 4, 32, 32).astype(float)


@pytest.mark.parametrize(("turn", "flag"), [("transpose=1", 90), ("transpose=2", 270), ("hflip,vflip", 180)])
def test_rotation_and_pixel_aspect_are_undone(tmp_path, clip, turn, flag):
    stored = ffmpeg("-i", clip.path, "-vf", f"{turn},scale=iw/2:ih,setsar=2", "-an", tmp_path / "stored.mp4")
    with av.open(str(stored)) as source, av.open(str(tmp_path / "flagged.mp4"), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(flag)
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
